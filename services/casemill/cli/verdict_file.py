"""Reading a file of labels beside one or more judges' verdicts."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from casemill.lib.errors import BadInput, TooLarge
from casemill.lib.files.rows import BrokenRow, read_rows
from casemill.lib.files.tables import column_name
from casemill.lib.files.values import is_blank, number
from casemill.lib.stats.judge_figures import INVALID, SIDES, TIE, UNSURE, Item

MOST_ROWS = 200_000

_LABELS = ("human", "human_label", "label", "gold", "truth")
_VERDICTS = ("verdict", "judge_verdict", "judge_label", "prediction", "judge")
_SLICES = ("slice", "app", "tenant", "language", "category")
_SCALES = (("fail", "pass"), ("true", "false"), ("yes", "no"), ("positive", "negative"), ("1", "0"), SIDES)
"""The positive class comes first."""
_SPELLINGS = {"passed": "pass", "failed": "fail", "a": "1", "b": "2", "1.0": "1", "2.0": "2", "0.0": "0"}
_SPELLINGS |= dict.fromkeys(("unsure", "unknown", "can't_tell", "abstain"), UNSURE)
_TRUTHS = (("true", "yes", "1"), ("false", "no", "0"))


class Verdicts(NamedTuple):
    items: dict[str, list[Item]]
    """By judge."""
    classes: tuple[str, str]
    unlabelled: int


def read_verdicts(path: Path) -> Verdicts:
    """Every row, or none. A judge's verdict that cannot be read is invalid; a label that cannot is an error."""
    items, labels, seen, unlabelled = defaultdict(list), set[str](), set(), 0
    for count, row in enumerate(read_rows(path)):
        if count == MOST_ROWS:
            raise TooLarge(f"{path} has more than {MOST_ROWS:,} rows. Calibrate on a random part of it.")
        try:
            if isinstance(row, BrokenRow):
                raise ValueError(row.reason)
            fields = {column_name(key): cell for key, cell in row.fields.items()}
            label = _word(fields[_column(fields, _LABELS)])
            if label in (INVALID, UNSURE, TIE):
                unlabelled += 1
                continue
            labels.add(label)
            if not any(labels <= set(scale) for scale in _SCALES):
                raise ValueError(
                    "labels must be all pass or fail, true or false, 1 or 0, or for pairs 1 or 2"
                )
            for judge, verdicts in _judges(fields):
                if not is_blank(fields.get("id")) and (judge, str(fields["id"])) in seen:
                    raise ValueError("its id was given before, for the same judge")
                seen.add((judge, str(fields.get("id"))))
                items[judge].append(Item(label, verdicts, _lengths(fields), _slices(fields)))
        except ValueError as error:
            raise BadInput(f"{path}, line {row.line}: {error}.") from error
    if not items:
        raise BadInput(f"{path} holds no labelled verdicts. It needs rows with `human` and `verdict`.")
    said = [item.verdicts for each in items.values() for item in each]
    pairs = labels == {"1"} and any(len(verdicts) == 2 or "2" in verdicts for verdicts in said)
    classes = SIDES if pairs else next(scale for scale in _SCALES if labels <= set(scale))
    if classes != SIDES and any(len(verdicts) == 2 for verdicts in said):
        raise BadInput(f"{path} has verdicts in two orders, so its labels must be 1 or 2 (or A or B).")
    known = {judge: [_on_scale(item, classes) for item in each] for judge, each in sorted(items.items())}
    return Verdicts(known, classes, unlabelled)


def _column(fields: dict[str, Any], names: tuple[str, ...]) -> str:
    if found := next((name for name in names if name in fields), None):
        return found
    raise ValueError(f"it has no column {' or '.join(names)}")


def _word(cell: object) -> str:
    word = "_".join(unicodedata.normalize("NFKC", str(cell)).lower().split()).strip(".*")
    return INVALID if is_blank(cell) else _SPELLINGS.get(word, word)


def _judges(fields: dict[str, Any]) -> Iterator[tuple[str, tuple[str, ...]]]:
    if "judges" in fields:
        by_name = _decoded(fields["judges"])
        if not isinstance(by_name, dict):
            raise ValueError("judges must map each judge's name to its verdict, or to one for each order")
        yield from ((name, _orders(cell)) for name, cell in by_name.items())
        return
    column = _column(fields, _VERDICTS)
    name = "judge" if column == "judge" else str(fields.get("judge") or "judge").strip()
    yield name, _orders([fields[column], fields["swapped"]] if "swapped" in fields else fields[column])


def _decoded(cell: object) -> object:
    """A table holds a list or a map as JSON in a cell."""
    try:
        return json.loads(cell) if isinstance(cell, str) and cell.startswith(("[", "{")) else cell
    except (ValueError, RecursionError):
        return cell


def _orders(cell: object) -> tuple[str, ...]:
    cell = _decoded(cell)
    if isinstance(cell, list) and len(cell) not in (1, 2):
        raise ValueError("a judge has one verdict, or one for each of two orders")
    return tuple(map(_word, cell if isinstance(cell, list) else [cell]))


def _lengths(fields: dict[str, Any]) -> tuple[float, ...]:
    for names in (("length_1", "length_2"), ("length",)):
        if not any(is_blank(fields.get(name)) for name in names):
            try:
                return tuple(number(fields[name], whole=True) for name in names)
            except ValueError as error:
                raise ValueError(f"a length {error}") from None
    return ()


def _slices(fields: dict[str, Any]) -> tuple[str, ...]:
    given = ((name, str(fields[name]).strip()) for name in _SLICES if not is_blank(fields.get(name)))
    return tuple(value if name == "slice" else f"{name}={value}" for name, value in given)


def _on_scale(item: Item, classes: tuple[str, str]) -> Item:
    known = {word: word for word in (*classes, UNSURE, *[TIE] * (classes == SIDES))}
    if classes in zip(*_TRUTHS, strict=True):
        known |= {word: meant for words, meant in zip(_TRUTHS, classes, strict=True) for word in words}
    return item._replace(verdicts=tuple(known.get(word, INVALID) for word in item.verdicts))
