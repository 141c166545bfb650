"""Results for tool calls that a recording lacks. A person wrote them, or production got them."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, StringConstraints, model_validator

from casemill_contracts.base import IF_GIVEN, Contract, Identifier
from casemill_contracts.chat import IF_ANY, FunctionCall
from casemill_contracts.docstrings import describe_fields

MOST_STUBS = 200


def _mapping_or_text(result: Any) -> Any:
    """Redaction would pass over a number that stands alone or in a list, so those become their JSON."""
    is_json = isinstance(result, list | int | float)
    return json.dumps(result, ensure_ascii=False, default=str) if is_json else result


class Stub(Contract):
    """What a tool gives back when it is called with at least these arguments."""

    # People type these, and a misspelt key must not widen a stub unnoticed.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, json_schema_extra=describe_fields)

    name: Annotated[Identifier, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    arguments: Annotated[dict[str, JsonValue], IF_ANY] = {}
    result: Annotated[str | dict[str, JsonValue] | None, BeforeValidator(_mapping_or_text), IF_GIVEN] = None
    error: Annotated[str | None, IF_GIVEN] = Field(None, min_length=1, coerce_numbers_to_str=True)
    """The tool fails with this message."""
    first: Annotated[bool, IF_ANY] = False
    """It answers once, even a call that was recorded."""
    read: Annotated[bool, IF_ANY] = False
    """The tool changes nothing, though its name does not say so."""

    @model_validator(mode="after")
    def _gives_one_thing(self) -> Self:
        if (self.result is None) == (self.error is None):
            raise ValueError("a stub needs a result or an error, and not both")
        return self

    @property
    def text(self) -> str:
        """As a model is given it."""
        given = {"error": self.error} if self.error else self.result
        return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)


OR_EMPTY = BeforeValidator(lambda stored: () if stored is None else stored)
"""An empty list is left out of a row, and its column then reads as null."""
Stubs = Annotated[tuple[Stub, ...], Field(max_length=MOST_STUBS), OR_EMPTY]


class Stubbed(Contract):
    stubs: Annotated[Stubs, IF_ANY] = ()
    shared_stubs: Annotated[Stubs, IF_ANY] = ()
    """Those that it has in common with the rest of its set. Its own go first."""


class SessionRead(Contract):
    """A call that production made in another request of the case's session, and what it got."""

    call: FunctionCall
    result: str
    request_id: Identifier
    later: bool = False
    """That request came after the case's, so the result may show what production did in the case."""


Supplier = Literal["stub", "shared_stub", "session"]


class Supplied(Contract):
    """Where a tool result came from that is not the recording's."""

    at: int
    """The position of the result among the output's messages."""
    call: FunctionCall
    source: Supplier
    error: bool = False
    request_id: Identifier = ""
    """The request of the session that had it."""
    later: bool = False

    @property
    def origin(self) -> str:
        if self.source == "session":
            return f"{'a later' if self.later else 'an earlier'} request of the session ({self.request_id})"
        return f"a {self.source.replace('_', ' ')}" + ", with an error" * self.error
