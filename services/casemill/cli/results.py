"""Reading another harness's results file."""

from pathlib import Path

from pydantic import ValidationError

from casemill.lib.errors import BadInput, TooLarge, explain
from casemill.lib.files.rows import BrokenRow, read_rows
from casemill.lib.files.values import is_blank, number
from casemill_contracts.results import MOST_RESULTS, ResultRecord

_NUMBERS = ("latency_ms", "cost", "weight")
_MAY_BE_BLANK = (*_NUMBERS, "passed", "status", "critical", "group_id", "attempt", "high_risk", "handoff")


def read_results(path: Path) -> list[ResultRecord]:
    """Every row, or none: a verdict on the readable part of a damaged file could be a false pass."""
    rows = []
    for row in read_rows(path):
        try:
            if isinstance(row, BrokenRow):
                raise ValueError(row.reason)
            record = ResultRecord.model_validate({key: _cell(key, cell) for key, cell in row.fields.items()})
        except ValueError as error:
            problem = explain(error.errors()) if isinstance(error, ValidationError) else error
            raise BadInput(f"{path}, line {row.line}: {problem}. Nothing was judged.") from error
        rows.append(record)
        if len(rows) > MOST_RESULTS:
            raise TooLarge(
                f"{path} has more than {MOST_RESULTS:,} results. Keep only the two configurations."
            )
    if not rows:
        raise BadInput(f"{path} holds no results. It needs rows of case_id, config and passed.")
    return rows


def _cell(column: str, cell: object) -> object:
    if column in _MAY_BE_BLANK and is_blank(cell):
        return None
    try:
        return number(cell) if column in _NUMBERS else cell
    except ValueError as error:
        raise ValueError(f"{column} {error}") from None
