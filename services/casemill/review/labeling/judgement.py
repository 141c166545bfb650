"""What an annotator says about a task."""

import unicodedata
from collections.abc import Collection
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, field_validator, model_validator

from casemill.lib.errors import BadInput
from casemill.review.labeling.tables.labels import LabelRow, Rating
from casemill_contracts.base import Contract
from casemill_contracts.checks import Expectation, SchemaCheck

MAX_TEXT_CHARS = 50_000


def annotator_name(name: str) -> str:
    """One person must not count as two, however their letters, accents and spaces were typed."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


Annotator = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100),
    AfterValidator(annotator_name),
]

Leak = Literal["name", "contact", "address", "identifier", "payment", "secret", "other"]
"""What a privacy flag says was seen. It has no free text, into which the value would be copied."""


class Judgement(Contract):
    # People type these, and a misspelt key must not drop a critical flag unnoticed.
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    label: Literal["pass", "fail"]
    critical: bool = False
    codes: tuple[str, ...] = ()
    corrected_answer: str = Field("", max_length=MAX_TEXT_CHARS)
    note: str = Field("", max_length=MAX_TEXT_CHARS)
    checks: Expectation | None = None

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
        return checks

    @model_validator(mode="after")
    def _only_failures_have_faults(self) -> Self:
        if self.label == "pass" and (self.critical or self.codes):
            raise ValueError("a pass cannot be critical or have failure codes")
        return self

    def require_codes(self, known: Collection[str]) -> None:
        if not set(self.codes) <= set(known):
            raise BadInput(f"unknown failure code; use {', '.join(known)}, or add yours to labeling.codes")

    def repeats(self, label: LabelRow) -> bool:
        return all(value == getattr(label, name) for name, value in self)


def _require_schema(check: SchemaCheck) -> None:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    try:
        validator_for(check.json_schema, Draft202012Validator).check_schema(check.json_schema)
    except (SchemaError, TypeError):
        raise ValueError("a schema check does not hold a valid JSON Schema") from None


def severity(label: LabelRow | Rating) -> int:
    """0 for a pass, 1 for a failure, 2 for a critical one. Labels of one severity agree."""
    return (label.label == "fail") + label.critical
