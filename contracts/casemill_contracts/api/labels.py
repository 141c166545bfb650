"""A judgement, and the label that stores it."""

import unicodedata
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from casemill_contracts.api.base import Reply
from casemill_contracts.base import After, Contract
from casemill_contracts.checks import Expectation, SchemaCheck
from casemill_contracts.columns import Dimension
from casemill_contracts.patterns import compiled

MAX_TEXT_CHARS = 50_000
LabelSource = Literal["human", "simulated", "model", "rule"]
"""Who judged, in order of precedence. Labels of different sources are never pooled."""
TaskAgreement = Literal["single", "agreed", "disputed", "adjudicated"]
"""One label, labels that agree, a disagreement that waits, or a third person's or a curator's decision."""
LabelChange = Literal["added", "replaced", "unchanged"]


def annotator_name(name: str) -> str:
    """One person must not count as two, however their letters, accents and spaces were typed."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


Annotator = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100),
    AfterValidator(annotator_name),
]


class Judgement(Contract):
    # People type these, and a misspelt key must not drop a critical flag unnoticed.
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    label: Literal["pass", "fail"]
    critical: bool = False
    codes: tuple[str, ...] = ()
    corrected_answer: str = Field("", max_length=MAX_TEXT_CHARS)
    note: str = Field("", max_length=MAX_TEXT_CHARS)
    checks: Expectation | None = None
    wrong_at: int | None = Field(
        None,
        ge=0,
        description="The index in the task's `messages` of the assistant's turn or step that went wrong. "
        "Null stands for the final answer.",
    )

    @field_validator("codes")
    @classmethod
    def _as_a_set(cls, codes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted(set(codes)))

    @field_validator("checks")
    @classmethod
    def _executable(cls, checks: Expectation | None) -> Expectation | None:
        if checks is None or checks.is_empty:
            return None
        if len(checks.model_dump_json()) > MAX_TEXT_CHARS:
            raise ValueError(f"they may have {MAX_TEXT_CHARS:,} characters in all")
        if any(check in checks.forbidden for check in checks.required):
            raise ValueError("the same check is both required and forbidden")
        for check in (*checks.required, *checks.forbidden):
            if isinstance(check, SchemaCheck):
                _require_schema(check)
            elif check.type == "regex":
                compiled(check.pattern)
            elif check.type == "python":
                raise ValueError("a label cannot hold code; an admin adds a python check to the case")
        return checks

    @model_validator(mode="after")
    def _only_failures_have_faults(self) -> Self:
        if self.label == "pass" and (self.critical or self.codes):
            raise ValueError("a pass cannot be critical or have failure codes")
        if self.label == "pass" and self.corrected_answer:
            raise ValueError(
                "a pass stores no corrected answer; label it fail, or move that text to the note"
            )
        if self.label == "pass" and self.wrong_at is not None:
            raise ValueError("a pass has no turn that went wrong; label it fail, or leave wrong_at empty")
        return self


def _require_schema(check: SchemaCheck) -> None:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    try:
        validator_for(check.json_schema, Draft202012Validator).check_schema(check.json_schema)
    except (SchemaError, TypeError):
        raise ValueError("a schema check does not hold a valid JSON Schema") from None


class LabelFacts(Reply):
    label_id: str
    sample_id: str
    request_id: str = ""
    annotator: str
    source: LabelSource
    deciding: bool = False
    """Given by someone who saw the other labels, to settle their disagreement or to correct them."""
    guideline_version: Dimension
    label: Literal["pass", "fail"]
    critical: bool = False
    codes: tuple[str, ...] = ()
    corrected_answer: str = ""
    note: str = ""
    checks: Expectation | None = None
    at: datetime
    wrong_at: int | None = None
    """The index of the message that went wrong. Null stands for the final answer."""

    @property
    def passed(self) -> bool:
        return self.label == "pass"

    def judgement(self) -> Judgement:
        """What it says. Format 1 stored corrections on passes too, and those are left out."""
        said = {name: getattr(self, name) for name in Judgement.model_fields}
        said["corrected_answer"] = "" if self.passed else self.corrected_answer
        return Judgement.model_construct(**said)


class Label(LabelFacts):
    """One judgement by one annotator. A correction is a new revision."""

    task_id: Annotated[str, After("label_id")]
    output_id: Annotated[str, After("request_id")] = ""
    """Set if it grades a replay output. Such a label says nothing about the sample."""
    case_id: str = ""
    tenant: Dimension = ""
    turn: Annotated[int, After("source")] = 1
    """1 for the task's first annotator, 2 for the second, and so on."""
    revision: int = 1


def label_named(labels: Iterable[Label], name: str) -> Label | None:
    """The label with this id, or else this annotator's latest."""
    named = (each for each in labels if name == each.label_id or annotator_name(name) == each.annotator)
    return max(named, key=lambda each: (each.at, each.revision), default=None)
