"""A row of labels as people write it, in a spreadsheet, JSON Lines or Label Studio."""

import json
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from casemill.lib.errors import BadInput, explain
from casemill.lib.files.sheets import unguarded
from casemill.lib.files.tables import column_name
from casemill_contracts.api.labels import Annotator, Judgement, LabelSource
from casemill_contracts.checks import Expectation

PRIVACY = "privacy"
"""In place of a label, it flags personal data."""

CHECK_COLUMNS = {
    "must_say": ("required", "phrase", "text"),
    "must_not_say": ("forbidden", "phrase", "text"),
    "must_call": ("required", "tool_call", "name"),
    "must_not_call": ("forbidden", "tool_call", "name"),
    "rubric": ("required", "rubric", "text"),
}
"""Checks without JSON: each line of such a cell is one check."""

_LABELS = {"pass": "pass", "passed": "pass", "fail": "fail", "failed": "fail", PRIVACY: PRIVACY}


class Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)

    sample_id: str = Field(max_length=100)
    annotator: Annotator
    source: LabelSource = "human"
    deciding: bool = False
    guideline_version: str | None = Field(None, max_length=40)
    judgement: Judgement | None
    """None is a privacy flag."""


def parse_row(row: Mapping[str, Any], defaults: Mapping[str, str]) -> Entry | None:
    """None for a row whose label was left empty. Columns that we do not know are ignored."""
    cells = {
        column_name(name): unguarded(value.strip()) if isinstance(value, str) else value
        for name, value in row.items()
    }
    given = {name: value for name, value in cells.items() if value not in (None, "", [])}
    if "label" not in cells:
        raise BadInput("there is no `label` column; a row needs sample_id, label and annotator")
    if "label" not in given:
        if given.keys() & {"codes", "corrected_answer", "checks", *CHECK_COLUMNS}:
            raise BadInput("the label is empty, though the row is filled in; write pass or fail")
        return None
    label = _LABELS.get(_word(given["label"]))
    if label is None:
        raise BadInput(f"unknown label value; write pass or fail, or {PRIVACY} to flag personal data")
    fields = {**defaults, **given}
    if "annotator" not in fields:
        raise BadInput("the annotator is missing; fill in that column, or pass --annotator")
    fields |= {name: _word(fields[name]) for name in ("sample_id", "source") if name in fields}
    try:
        return Entry.model_validate(
            fields | {"judgement": None if label == PRIVACY else _judgement(label, given)}
        )
    except ValidationError as error:
        known = {*Entry.model_fields, *Judgement.model_fields, *Expectation.model_fields, "text", "name"}
        raise BadInput(explain(error.errors(), known)) from None


def _word(cell: object) -> str:
    """A Chinese input method types full-width letters."""
    return unicodedata.normalize("NFKC", str(cell)).lower().rstrip(".。")


def _judgement(label: str, given: Mapping[str, Any]) -> Judgement:
    codes = [column_name(code) for code in _items(given.get("codes"), r"[,;|\n，；、]")]
    texts = {name: str(given[name]) for name in ("corrected_answer", "note") if name in given}
    fields = {"label": label, "critical": given.get("critical", False), "codes": codes}
    return Judgement.model_validate(fields | texts | {"checks": _checks(given)})


def _checks(given: Mapping[str, Any]) -> dict[str, Any]:
    checks = given.get("checks", {})
    try:
        checks = json.loads(checks) if isinstance(checks, str) else checks
        lists = {side: list(checks.get(side, ())) for side in ("required", "forbidden")}
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise BadInput('checks must be JSON such as {"required": [...], "forbidden": [...]}') from None
    for column, (side, kind, field) in CHECK_COLUMNS.items():
        lists[side] += [{"type": kind, field: line} for line in _items(given.get(column), r"\n")]
    return {**checks, **lists}


def _items(cell: object, separator: str) -> list[str]:
    parts = cell if isinstance(cell, list) else re.split(separator, "" if cell is None else str(cell))
    return [text for part in parts if (text := str(part).strip())]
