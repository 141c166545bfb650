"""A row of labels as people write it, in a spreadsheet, JSON Lines or Label Studio."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from casemill.lib.errors import BadInput, explain
from casemill.lib.files.sheets import unguarded, was_shortened
from casemill.lib.files.tables import column_name
from casemill.lib.files.values import moment
from casemill_contracts.api.label_files import PRIVACY
from casemill_contracts.api.labels import Annotator, Judgement, LabelSource
from casemill_contracts.checks import Expectation

CHECK_COLUMNS = {
    "must_say": ("required", "phrase", "text"),
    "must_not_say": ("forbidden", "phrase", "text"),
    "must_call": ("required", "tool_call", "name"),
    "must_not_call": ("forbidden", "tool_call", "name"),
    "rubric": ("required", "rubric", "text"),
}
"""Checks without JSON: each line of such a cell is one check."""

_TICKS = ("✓", "✔", "√")
_LABELS = {
    **dict.fromkeys(("pass", "passed", "ok", "通过", "合格", *_TICKS), "pass"),
    **dict.fromkeys(("fail", "failed", "不通过", "未通过", "不合格", "失败", "✗", "✘"), "fail"),
    PRIVACY: PRIVACY,
}
_NOTHING = ("-", "--", "–", "—", "/", "n/a", "无")
"""What people put in a cell that they have nothing for."""
_TEXTS = ("corrected_answer", "note", "checks", *CHECK_COLUMNS)
_NO = ("no", "n", "false", "0", "否", "不", "不是", "nein", "non", "falsch", "faux", "f", "off")
_YES = ("yes", "y", "true", "1", "是", "是的", "ja", "oui", "wahr", "vrai", "t", "on", "x", *_TICKS)
_FAILED_FORMULA = re.compile(r"#[A-ZÄÖÜ¡¿/0]{3,12}[!?]|#N/A|Err:5\d\d")


class Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)

    sample_id: str = Field(max_length=100)
    annotator: Annotator
    source: LabelSource = "human"
    deciding: bool = False
    guideline_version: str | None = Field(None, max_length=40)
    exported_at: datetime | None = None
    """When the sheet that it is in left here."""
    judgement: Judgement


class Flag(BaseModel):
    """Whoever sees personal data may say so without giving their name, and the rest of the row is not read."""

    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)

    sample_id: str = Field(max_length=100)
    annotator: Annotator | None = None


class Codes:
    """The guidelines' failure codes, found however their case and spacing were typed."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known = dict.fromkeys(known)
        self._by_key = {_code_key(code): code for code in reversed(self._known)}

    def in_cell(self, cell: object) -> list[str]:
        """One that is not known stays as it was typed, for the queue to refuse."""
        found = []
        for part in _items(cell, r"[;\n；؛]"):
            # A code may itself have a comma.
            typed = [part] if self.find(part) else _items(part, r"[,|，、،]")
            found += [self.find(each) or each for each in typed]
        return found

    def find(self, typed: str) -> str | None:
        return typed if typed in self._known else self._by_key.get(_code_key(typed))


def _code_key(code: str) -> str:
    # By way of upper case, in which the Turkish dotless i is the plain one.
    folded = unicodedata.normalize("NFKC", code).replace("İ", "I").upper().casefold()
    return re.sub(r"[\s_-]+", "", folded)


_NO_CODES = Codes()


def parse_row(
    row: Mapping[str, Any], defaults: Mapping[str, str], codes: Codes = _NO_CODES
) -> Entry | Flag | None:
    """None for a row that was left empty. Columns that we do not know are ignored."""
    cells = {
        column_name(name): unguarded(value.strip()) if isinstance(value, str) else value
        for name, value in row.items()
    }
    given = {name: value for name, value in cells.items() if value not in (None, "", [])}
    given = {name: value for name, value in given.items() if not _means_nothing(name, value, codes)}
    if "label" not in cells:
        raise BadInput("there is no `label` column; a row needs sample_id, label and annotator")
    if "label" not in given:
        _require_empty(given)
        return None
    label = _LABELS.get(_word(given["label"]))
    if label is None:
        raise BadInput(f"unknown label value; write pass or fail, or {PRIVACY} to flag personal data")
    fields = {**defaults, **given}
    if "annotator" not in fields and label != PRIVACY:
        raise BadInput("the annotator is missing; fill in that column, or pass --annotator")
    fields |= {name: _word(fields[name]) for name in ("sample_id", "source") if name in fields}
    try:
        if label == PRIVACY:
            return Flag.model_validate(fields)
        _require_intact(given)
        made = {"judgement": _judgement(label, given, codes), "exported_at": _time(given.get("exported_at"))}
        return Entry.model_validate(fields | made)
    except ValidationError as error:
        known = {*Entry.model_fields, *Judgement.model_fields, *Expectation.model_fields, "text", "name"}
        raise BadInput(explain(error.errors(), known)) from None


def _means_nothing(column: str, cell: object, codes: Codes) -> bool:
    optional = column in ("label", "critical", "codes", "wrong_at", *_TEXTS)
    return optional and _word(cell) in _NOTHING and not codes.find(str(cell))


def _require_empty(given: Mapping[str, Any]) -> None:
    filled = [name for name in ("codes", "wrong_at", *_TEXTS) if name in given]
    filled += ["critical"] * (_word(given.get("critical", "no")) not in _NO)
    if filled:
        raise BadInput(f"the label is empty, though the row has something in {filled[0]}; write pass or fail")


def _word(cell: object) -> str:
    """A Chinese input method types full-width letters."""
    return unicodedata.normalize("NFKC", str(cell)).lower().rstrip(".。")


def _time(cell: object) -> datetime | None:
    """A spreadsheet may have respelt it past knowing, which is no reason to lose the label."""
    with suppress(ValueError):
        return moment(cell) if cell else None
    return None


def _require_intact(given: Mapping[str, Any]) -> None:
    """What a spreadsheet did to a cell must not be stored as what a person said."""
    for name in ("annotator", *_TEXTS):
        if not isinstance(text := given.get(name), str):
            continue
        if was_shortened(text):
            raise BadInput(f"{name} was cut to fit its cell; to change this label, export it as JSON Lines")
        if _FAILED_FORMULA.fullmatch(text):
            raise BadInput(f"the spreadsheet took {name} for a formula; type it again with ' before it")
        if name != "note" and "??" in text and not any(map(str.isalpha, text)):
            raise BadInput(
                f"the letters of {name} were lost in saving; save the sheet as xlsx or as UTF-8 CSV"
            )


def _judgement(label: str, given: Mapping[str, Any], codes: Codes) -> Judgement:
    texts = {name: str(given[name]) for name in ("corrected_answer", "note") if name in given}
    fields = {
        "label": label,
        "critical": _critical(given.get("critical", "no")),
        "codes": codes.in_cell(given.get("codes")),
    }
    return Judgement.model_validate(
        fields | texts | {"checks": _checks(given), "wrong_at": _message_number(given.get("wrong_at"))}
    )


def _critical(cell: object) -> bool:
    if (word := _word(cell).removesuffix(".0")) not in (*_YES, *_NO):
        raise BadInput("critical must be yes or no")
    return word in _YES


def _message_number(cell: object) -> int | None:
    """People copy it as the sheet shows it, as in `[3 assistant]`."""
    if cell is None:
        return None
    if not (found := re.fullmatch(r"[\[#]?(\d{1,9})(?:[.,]0+)?(?: ?(?:assistant|answer))?\]?", _word(cell))):
        raise BadInput("wrong_at must be the number of one message, as the conversation shows it")
    return int(found[1])


def _checks(given: Mapping[str, Any]) -> dict[str, Any]:
    checks = given.get("checks", {})
    try:
        checks = json.loads(checks) if isinstance(checks, str) else checks
        lists = {side: list(checks.get(side, ())) for side in ("required", "forbidden")}
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise BadInput('checks must be JSON such as {"required": [...], "forbidden": [...]}') from None
    for column, (side, kind, field) in CHECK_COLUMNS.items():
        between = r"[\n,;，；、]" if kind == "tool_call" else r"\n"
        lists[side] += [{"type": kind, field: each} for each in _items(given.get(column), between)]
    return {**checks, **lists}


def _items(cell: object, separator: str) -> list[str]:
    parts = cell if isinstance(cell, list) else re.split(separator, "" if cell is None else str(cell))
    return [text for part in parts if (text := str(part).strip())]
