"""Puts a logged body together again from columns such as `response.usage.input_tokens`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from casemill.lib.bodies.shapes import as_dict, structured
from casemill.lib.files.tables import column_name, spellings
from casemill.lib.files.values import is_blank

_TEXTS = {
    *("content", "text", "prompt", "input", "output", "question", "query", "answer", "response", "result"),
    *("message", "completion", "generation", "output_text", "input_text", "system", "instructions"),
}
_OF_A_BODY = {*_TEXTS, "messages", "contents", "choices", "candidates", "error", "body", "usage"}
_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?")
_MAX_STEPS = 8


def spread_over(columns: tuple[str, ...], names: Sequence[str], *, is_body: bool) -> tuple[str, ...]:
    """The columns that are parts of the first of `names` that has any, unless another of them is a column."""
    for name in names:
        parts = tuple(each for each in columns if column_name(each).startswith(f"{name}."))
        # `response.id` beside the text is no body.
        if is_body and _OF_A_BODY.isdisjoint(column_name(each.split(".")[1]) for each in parts):
            continue
        if parts and not spellings(columns).keys() & set(names) - {name}:
            return parts
    return ()


def nested(row: Mapping[str, Any], parts: Sequence[str]) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    for column in parts:
        _, *parents, leaf = column.split(".", _MAX_STEPS)
        if (cell := row[column]) == "" or (not isinstance(cell, str) and is_blank(cell)):
            continue
        node = whole
        for step in parents:
            node[step] = dict(as_dict(node.get(step)))
            node = node[step]
        node[leaf] = _typed(column_name(leaf), cell)
    return whole


def _typed(name: str, cell: Any) -> Any:
    """In CSV everything is text, and a column of counts with gaps comes out of a data frame as 17.0."""
    if isinstance(cell, str) and name in _TEXTS:
        return cell if not isinstance(parts := structured(cell), list) else parts
    if isinstance(cell, str) and _NUMBER.fullmatch(cell) and not name.endswith(("id", "model")):
        cell = float(cell)
    elif cell in ("True", "False"):
        return cell == "True"
    return int(cell) if isinstance(cell, float) and cell.is_integer() else structured(cell)
