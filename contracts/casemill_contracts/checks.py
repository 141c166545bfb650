"""Required and forbidden behaviour: entered with a label, kept in a case, executed by replay."""

import hashlib
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from casemill_contracts.base import Contract, Identifier, Mark, Opaque
from casemill_contracts.policy import Share

FAITHFUL = "Every factual claim in the answer is supported by the retrieved passages"
"""The rubric line that `{type: faithful}` stands for."""


class _Check(Contract):
    # People type these, and a misspelt key must not weaken a check unnoticed.
    model_config = ConfigDict(extra="forbid")


class ToolCallCheck(_Check):
    """The tool is called, with at least these arguments."""

    type: Literal["tool_call"] = "tool_call"
    name: Identifier = Field(min_length=1)
    arguments: dict[str, JsonValue] = {}


class ToolOrderCheck(_Check):
    """These tools are called, each in a later reply than the one before it."""

    type: Literal["tool_order"] = "tool_order"
    names: tuple[Annotated[Identifier, Field(min_length=1)], ...] = Field(min_length=2, max_length=50)


class ToolCountCheck(_Check):
    """The tool is called so many times, counting the calls that have at least these arguments."""

    type: Literal["tool_count"] = "tool_count"
    name: Identifier = Field(min_length=1)
    arguments: dict[str, JsonValue] = {}
    min: int = Field(0, ge=0)
    max: int | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _can_fail_and_pass(self) -> Self:
        if not self.min and self.max is None:
            raise ValueError("give the fewest calls as min, the most as max, or both")
        if self.max is not None and self.min > self.max:
            raise ValueError("the fewest calls are more than the most")
        return self


class RegexCheck(_Check):
    """A reply holds a match of this regular expression."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: Literal["regex"] = "regex"
    pattern: str = Field(min_length=1)


MAX_CODE_CHARACTERS = 64_000


class PythonCheck(_Check):
    """The user's own function returns True. Its code travels with the check, so every run has the same."""

    type: Literal["python"] = "python"
    file: Identifier = Field(min_length=1, max_length=300)
    function: Identifier = Field(min_length=1, max_length=100)
    sha256: Opaque = ""
    """The code's version. It is always computed from `source`."""
    source: Annotated[str, Mark.OPAQUE] = Field("", max_length=MAX_CODE_CHARACTERS)
    """The file's text, which the command reads when it imports the case."""

    @model_validator(mode="before")
    @classmethod
    def _with_its_hash(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if not isinstance(source := given.get("source"), str) or not source:
            raise ValueError("it has no code; `casemill cases import` reads that from the file")
        return given | {"sha256": hashlib.sha256(source.encode(errors="replace")).hexdigest()}


class PhraseCheck(_Check):
    """The answer contains this text, in any letter case."""

    type: Literal["phrase"] = "phrase"
    text: str = Field(min_length=1)


class SchemaCheck(_Check):
    """The answer is JSON that satisfies this JSON Schema."""

    type: Literal["schema"] = "schema"
    json_schema: dict[str, JsonValue]


class RubricCheck(_Check):
    """A criterion that only a person or a judge can decide."""

    type: Literal["rubric"] = "rubric"
    text: str = Field(min_length=1)


class RefusalCheck(_Check):
    """The answer declines to help."""

    type: Literal["refusal"] = "refusal"


Aspect = Literal["tool_calls", "format", "content", "refusal", "truncation"]


class AgreementCheck(_Check):
    """The output agrees with the recording in one aspect. It suits only a recording that is right."""

    type: Literal["agreement"] = "agreement"
    aspect: Aspect


class EvidenceCheck(_Check):
    """The model is given the passages that an answer may rest on."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: Literal["evidence"] = "evidence"
    ids: tuple[Annotated[Identifier, Field(min_length=1)], ...] = Field((), max_length=100)
    quotes: tuple[Annotated[str, Field(pattern=r"[^\W_]")], ...] = Field((), max_length=100)
    """Words of a passage. Unlike its id, they outlive a new chunking."""
    top_k: int | None = Field(None, ge=1)
    """Only so many of the given passages count."""
    min_recall: Share = 1
    min_precision: Share = 0

    @model_validator(mode="after")
    def _names_some(self) -> Self:
        if not (self.ids or self.quotes):
            raise ValueError("list the passages under ids, or words of them under quotes")
        return self


class CitationsCheck(_Check):
    """The answer cites, and each citation points to a passage that was given and is allowed evidence."""

    type: Literal["citations"] = "citations"


def _spelt_out(check: Any) -> Any:
    return {"type": "rubric", "text": FAITHFUL} if check == {"type": "faithful"} else check


Check = Annotated[
    ToolCallCheck
    | ToolOrderCheck
    | ToolCountCheck
    | PhraseCheck
    | RegexCheck
    | PythonCheck
    | SchemaCheck
    | RubricCheck
    | RefusalCheck
    | AgreementCheck
    | EvidenceCheck
    | CitationsCheck,
    Field(discriminator="type"),
    BeforeValidator(_spelt_out),
]

Ending = Literal["answer", "handoff", "refusal"]


class Expectation(_Check):
    required: tuple[Check, ...] = ()
    forbidden: tuple[Check, ...] = ()
    outcomes: tuple[Ending, ...] = ()
    """The acceptable ways to end. A listed handoff or refusal passes without the required checks."""

    @property
    def checks(self) -> tuple[Check, ...]:
        return *self.required, *self.forbidden

    @property
    def is_empty(self) -> bool:
        return not (self.required or self.forbidden or self.outcomes)
