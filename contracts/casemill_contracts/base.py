"""The base of every contract, and the marks that tell redaction what a string is.

Redaction treats every string as free text unless its field carries one of the marks, so a
field that someone forgets to mark is redacted rather than leaked.
"""

from dataclasses import dataclass
from enum import Enum
from functools import partial
from operator import is_
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints


@dataclass(frozen=True)
class After:
    """Puts a field, and those declared below it, behind an inherited one instead of at the end.

    The order of fields is that of a table's columns and of an export's, which stay as they were released.
    """

    name: str


FIRST = After("")

IF_GIVEN = Field(exclude_if=partial(is_, None))
"""Leaves a field out of the JSON when it is null, so that hashes made before it existed stay true."""
ONE_OR_MORE = BeforeValidator(lambda given: (given,) if isinstance(given, str) else given)
"""Lets one string stand for a list of one."""

FROM_SERVER = "from_server"
"""The validation context of a reply, in which a key that is not known is a newer server's and no typo."""


class Contract(BaseModel):
    # Unknown fields are dropped: a newer producer may add some, and none may slip past redaction.
    # A model is built at its first use, since a command imports many more than it needs.
    model_config = ConfigDict(extra="ignore", frozen=True, hide_input_in_errors=True, defer_build=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        fields, parents = cls.__pydantic_fields__, reversed(cls.__bases__)
        order = list({name: None for parent in parents for name in getattr(parent, "model_fields", ())})
        place = len(order)
        for name in [name for name in fields if name not in order]:
            if after := next((mark for mark in fields[name].metadata if isinstance(mark, After)), None):
                place = 0 if after == FIRST else order.index(after.name) + 1
            order.insert(place, name)
            place += 1
        if order != list(fields):
            cls.__pydantic_fields__ = {name: fields[name] for name in order}
            if cls.__pydantic_complete__:
                cls.model_rebuild(force=True)


class Event(Contract):
    """A message on a topic. Subclasses name themselves in a literal `type` field."""

    def partition_key(self) -> str:
        """Events with the same key are handled in order, by one worker."""
        return ""


class Stamp(Contract):
    """Which step did something, and when."""

    step: str
    step_version: str
    step_trace_id: str
    at: AwareDatetime


class Mark(Enum):
    PSEUDONYM = "always stored as a keyed hash"
    IDENTIFIER = "stored as sent, or as a keyed hash if it holds personal data"
    OPAQUE = "stored as sent: hexadecimal digits, or code in which redaction has found nothing"


Pseudonym = Annotated[str, Mark.PSEUDONYM]
Identifier = Annotated[str, Mark.IDENTIFIER]
Opaque = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]*$", max_length=64), Mark.OPAQUE]

Origin = Literal["live", "import"]
"""Live and imported requests have separate windows, so an import never seals a live one."""
