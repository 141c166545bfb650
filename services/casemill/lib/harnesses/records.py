"""From what a file holds to results: `--map`, and the score that says whether a case passed."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from casemill.lib.bodies.shapes import as_dict
from casemill.lib.errors import BadInput, explain
from casemill.lib.files.look_ahead import LookAhead
from casemill.lib.files.span_columns import value_at
from casemill.lib.files.tables import place_of
from casemill.lib.files.values import is_ambiguous, is_blank, number, truth, with_point
from casemill.lib.harnesses import junit
from casemill.lib.harnesses.files import kind_of, read_file
from casemill.lib.harnesses.found import Found, check_size
from casemill.lib.ids import content_hash
from casemill_contracts.results import LONGEST_NAME, ResultRecord, result_columns

UNNAMED = "(unnamed)"
"""The config of a result whose file does not say whose it is."""

_NUMBERS = ("latency_ms", "cost", "weight")
_MAY_BE_BLANK = (*_NUMBERS, "passed", "status", "critical", "group_id", "attempt", "high_risk", "handoff")
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
"""Inspect AI's correct, partial, incorrect and no answer."""
_MOST_NAMED = 30


def choices(names: Iterable[str]) -> str:
    return ", ".join(islice(names, _MOST_NAMED))


class Records:
    """Reads files under one `--map`."""

    def __init__(self, mapping: Mapping[str, str], pass_at: float | None) -> None:
        self._mapping, self._pass_at = mapping, pass_at
        self._lost = {column for column in mapping.values() if column}
        self._columns: dict[str, None] = {}
        self._beside: dict[str, dict[str, None]] = {}
        """For a nested column that is not found, those that its parent has."""

    def read(self, path: Path) -> list[ResultRecord]:
        """Every result, or none: a verdict on the readable part of a damaged file could be a false pass."""
        rows, scorers = list[tuple[str, dict[str, Any]]](), dict[str, None]()
        for found in read_file(path):
            scorers |= dict.fromkeys(found.scores)
            with _refusing(path, found.place):
                rows.append((found.place, self._fields(found, list(scorers))))
            check_size(len(rows), path)
        records, ahead = [], LookAhead(lambda: (fields for _, fields in rows))
        for place, fields in rows:
            with _refusing(path, place):
                cells = {field: _cell(field, cell, ahead) for field, cell in fields.items()}
                records.append(ResultRecord.model_validate(cells))
        if not records:
            raise BadInput(f"{path} holds no results. It needs rows of case_id, config and passed.")
        return _worst_of_each(records) if kind_of(path) == "xml" else records

    def check_map(self) -> None:
        if self._lost:
            lost = min(self._lost)
            raise BadInput(
                f"--map names the column {lost}, which no result has. "
                f"They have: {choices(self._beside.get(lost) or self._columns)}."
            )

    def _fields(self, found: Found, scorers: list[str]) -> dict[str, Any]:
        if len(self._columns) < _MOST_NAMED:
            self._columns |= dict.fromkeys([*found.scores, *found.columns])
        fields = {"config": UNNAMED, **(found.fields or self._of_table(found.columns))}
        labels = {}
        for field, column in self._mapping.items():
            value = self._value(found, column) if column else None
            if field.startswith("slices."):
                labels[field.removeprefix("slices.")] = value
            else:
                fields[field] = UNNAMED if field == "config" and not column else value
        if labels:
            fields["slices"] = [
                *ResultRecord.slices_in(fields.get("slices")),
                *ResultRecord.slices_in(labels),
            ]
        # Tasks in one folder differ in their metrics, so one that lacks the chosen score may use its only one.
        chosen = self._mapping.get("passed", "")
        is_here = chosen.removeprefix("scores.") in scorers or place_of(
            chosen, (*found.columns.keys() - {"scores"},)
        )
        if found.scores and not is_here:
            if len(scorers) > 1:
                raise ValueError(
                    "it has several scores; choose the one that decides with "
                    f"--map passed=NAME, from: {choices(scorers)}"
                )
            [fields["passed"]] = found.scores.values()
        if found.scores or self._pass_at is not None:
            fields["passed"] = self._passed(fields.get("passed"))
            if fields["passed"] is None and found.scores:
                fields["status"] = fields.get("status") or "evaluator_failed"
        if found.fields and len(case_id := str(fields["case_id"])) > LONGEST_NAME:
            # A parametrised test can have a whole prompt in its name.
            fields["case_id"] = f"{case_id[: LONGEST_NAME // 2]} #{content_hash(case_id)[:10]}"
        for needed in ("case_id", "config"):
            if self._mapping.get(needed) in self._lost:
                self.check_map()
        return fields

    def _of_table(self, row: Mapping[str, Any]) -> dict[str, Any]:
        keys = tuple(key for key in row if not any(place_of(each, (key,)) for each in self._mapping.values()))
        columns = result_columns(keys, tuple(self._mapping))
        known = {*columns, *self._mapping}
        if "case_id" not in known or not known & {"passed", "status"}:
            raise ValueError(
                "a result needs the columns case_id, config and passed; "
                f"name them with --map FIELD=COLUMN, from: {choices(row)}"
            )
        return {field: row[key] for field, key in columns.items()}

    def _value(self, found: Found, column: str) -> Any:
        if (score := column.removeprefix("scores.")) in found.scores:
            self._lost.discard(column)
            return found.scores[score]
        place = place_of(column, tuple(found.columns))
        value = value_at(found.columns, place) if place else None
        if place and (value is not None or len(place) == 1):
            self._lost.discard(column)
        elif (
            place
            and column in self._lost
            and len(beside := self._beside.setdefault(column, {})) < _MOST_NAMED
        ):
            keys = as_dict(value_at(found.columns, place[:-1]))
            beside |= dict.fromkeys(".".join(map(str, (*place[:-1], key))) for key in keys)
        return value

    def _passed(self, score: Any) -> bool | None:
        if is_blank(score):
            return None
        is_grade = isinstance(score, str) and score in _GRADES
        try:
            value = (
                _GRADES[score]
                if is_grade
                else number(score)
                if (word := truth(score)) is None
                else float(word)
            )
        except ValueError:
            raise ValueError("its score is neither a number, nor true or false, nor C, I, P or N") from None
        if self._pass_at is None and not (is_grade or value in (0, 1)):
            raise ValueError("its score is neither 0 nor 1; give the lowest score that passes with --pass-at")
        return value >= (1 if self._pass_at is None else self._pass_at)


@contextmanager
def _refusing(path: Path, place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        problem = explain(error.errors()) if isinstance(error, ValidationError) else error
        raise BadInput(f"{path}, {place}: {problem}. Nothing was judged.") from error


def _cell(field: str, cell: Any, ahead: LookAhead) -> object:
    if field in _MAY_BE_BLANK and is_blank(cell):
        return None
    if field not in _NUMBERS:
        return cell
    if is_ambiguous(cell) and (mark := ahead.decimal_mark(field, _NUMBERS)):
        cell = with_point(cell, mark)
    try:
        return number(cell)
    except ValueError as error:
        raise ValueError(f"{field} {error}") from None


def _worst_of_each(tests: Iterable[ResultRecord]) -> list[ResultRecord]:
    kept: dict[tuple[str, str, str], ResultRecord] = {}
    for test in tests:
        first = kept.setdefault(key := (test.case_id, test.config, test.attempt), test)
        if first.state != test.state and junit.worst(first.state, test.state) == test.state:
            kept[key] = test
    return list(kept.values())
