"""What the commands share: the connection, and printing for people or for programs."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from casemill.client import Api

AsJson = Annotated[bool, typer.Option("--json", help="Print every row as JSON Lines.")]
Cell = str | Callable[[Any], object]
"""A row's key, or a function of the row."""

TABLE_ROWS = 50
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def connect() -> AbstractContextManager["Api"]:
    from casemill import client
    from casemill.platform.settings.settings import load_settings

    return client.connect(load_settings())


def say(text: str = "") -> None:
    """Print a result. Users' text cannot steer the terminal."""
    print(_CONTROL.sub("\ufffd", text), flush=True)


def tell(text: str) -> None:
    """Print progress or a problem, on standard error."""
    print(_CONTROL.sub("\ufffd", text), file=sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def confirmed(question: str) -> bool:
    """Ask on standard error. No answer, as in a script without --yes, is a no."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def print_json(rows: Iterable[object]) -> None:
    for row in rows:
        print(json.dumps(row, ensure_ascii=False))


def print_rows(
    rows: Iterable[Any],
    columns: Sequence[str] | Mapping[str, Cell],
    *,
    as_json: bool,
    empty: str,
    most: int = TABLE_ROWS,
) -> None:
    """Print all rows as JSON Lines, or the first ones as a table. `empty` says what to do without any."""
    if as_json:
        print_json(rows)
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    first = list(islice(rows, most + 1))
    if not first:
        say(empty)
        return
    cells = columns if isinstance(columns, Mapping) else {name: name for name in columns}
    table = Table(box=None, pad_edge=False)
    ids = [heading for heading in cells if heading.endswith("_id")][:1]  # it is copied into the next command
    for heading in cells:
        table.add_column(heading, overflow="fold", no_wrap=heading in ids)
    for row in first[:most]:
        table.add_row(*(Text(_cell(cell(row) if callable(cell) else row[cell])) for cell in cells.values()))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)
    if len(first) > most:
        tell(f"The first {most} rows are shown; --json prints all.")


def _cell(value: object) -> str:
    match value:
        case None | "" | []:
            return "–"
        case float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        case list():
            return ", ".join(map(_cell, value))
        case str() if moment := re.fullmatch(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(\.\d+)?Z", value):
            return f"{moment[1]} {moment[2]}"
    return _CONTROL.sub("\ufffd", str(value))
