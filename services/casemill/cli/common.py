"""What the commands share: the connection, and printing for people or for programs."""

import gc
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, Protocol, TypeVar, runtime_checkable

import typer

from casemill.lib.text.placeholders import kind_in_words

if TYPE_CHECKING:
    from pydantic import BaseModel

    from casemill.client import Client
    from casemill.platform.settings.settings import Settings

AsJson = Annotated[bool, typer.Option("--json", help="Print every row as JSON Lines.")]
R = TypeVar("R", bound="BaseModel")

TABLE_ROWS = 50
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@contextmanager
def connect(settings: "Settings | None" = None, *, only: str | None = None) -> Iterator["Client"]:
    """Make a call's arguments inside it, where a bad one is reported as the server would report it."""
    with ExitStack() as stack:
        stack.callback(gc.unfreeze)
        with _without_collecting():
            from casemill import client
            from casemill.platform.settings.settings import load_settings

            connected = stack.enter_context(client.for_command(settings or load_settings(), only=only))
        lost: list[tuple[str, str]] = []
        connected.on_redaction(lost.extend)
        try:
            with client.checked():
                yield connected
        finally:
            _tell_losses(lost)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Imports make many objects and no garbage, so the collector need never look at them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _tell_losses(lost: Iterable[tuple[str, str]]) -> None:
    """Only what was typed is quoted. A file's values must not reach a terminal or a job's log."""
    typed = "\n".join(sys.argv[1:])
    named = {
        f"“{value}” ({kind_in_words(type_)})" if value in typed else f"values of the type {type_}": None
        for type_, value in lost
    }
    if named:
        tell(f"Redaction put placeholders in the place of {', '.join(named)}.")


def say(text: str = "") -> None:
    """Print a result. Users' text cannot steer the terminal."""
    print(_CONTROL.sub("\ufffd", text), flush=True)


def tell(text: str) -> None:
    """Print progress or a problem, on standard error."""
    print(_CONTROL.sub("\ufffd", text), file=sys.stderr, flush=True)


def confirmed(question: str) -> bool:
    """Ask on standard error. No answer, as in a script without --yes, is a no."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def iso(moment: datetime | None) -> str:
    """A time as the API spells it."""
    return moment.isoformat().replace("+00:00", "Z") if moment else ""


def fields_of(reply: "BaseModel") -> dict[str, Any]:
    return reply.model_dump(mode="json")


@runtime_checkable
class _Streamed(Protocol):
    def as_json(self) -> Iterator[dict[str, Any]]: ...


def print_json(rows: Iterable["BaseModel | dict[str, Any]"]) -> None:
    for row in rows.as_json() if isinstance(rows, _Streamed) else rows:
        print(json.dumps(row if isinstance(row, dict) else fields_of(row), ensure_ascii=False))


def print_rows(
    rows: Iterable[R], cells: Callable[[R], Mapping[str, object]], *, as_json: bool, empty: str
) -> None:
    """Print all rows as JSON Lines, or the first ones as a table. `empty` says what to do without any."""
    if as_json:
        print_json(rows)
    else:
        print_table(map(cells, rows), empty)


def print_table(rows: Iterable[Mapping[str, object]], empty: str = "", most: int = TABLE_ROWS) -> None:
    """Each row has its cells by their headings."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    first = list(islice(rows, most + 1))
    if not first:
        say(empty)
        return
    table = Table(box=None, pad_edge=False)
    # The first id is copied into the next command.
    ids = [heading for heading in first[0] if heading.endswith("_id")][:1]
    for heading in first[0]:
        table.add_column(heading, overflow="fold", no_wrap=heading in ids)
    for row in first[:most]:
        table.add_row(*(Text(_cell(value)) for value in row.values()))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)
    if len(first) > most:
        tell(f"The first {most} rows are shown; --json prints all.")


def _cell(value: object) -> str:
    match value:
        case None | "" | []:
            return "–"
        case float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        case list() | tuple():
            return ", ".join(map(_cell, value))
        case datetime():
            return _cell(iso(value))
        case str() if moment := re.fullmatch(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(\.\d+)?Z", value):
            return f"{moment[1]} {moment[2]}"
    return _CONTROL.sub("\ufffd", str(value))
