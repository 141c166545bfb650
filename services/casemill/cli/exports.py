"""Where an export goes: to standard output, or to a file that appears whole or not at all."""

import json
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from types import NoneType
from typing import IO, Any, NamedTuple

from casemill.cli.common import tell
from casemill.lib.errors import BadInput
from casemill.lib.files.arrow import arrow_schema
from casemill.lib.files.sheets import csv_lines, flat

Rows = Iterable[dict[str, Any]]

_FORMATS = {"csv", "tsv", "parquet", "xlsx", "xls", "ods", "yaml", "yml", "xml", "html", "gz", "zip", "zst"}
_PARQUET_ROWS = 1000


@contextmanager
def written(path: Path | None) -> Iterator[IO[bytes]]:
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        return
    try:
        # A device or a pipe, such as /dev/null, must never be replaced.
        with path.open("wb") if path.exists() and not path.is_file() else _replacing(path.resolve()) as file:
            yield file
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def format_of(path: Path | None, offered: Collection[str]) -> str:
    """What a file's name promises; JSON Lines if it promises nothing."""
    named = path.suffix.lower().removeprefix(".") if path else ""
    if named in _FORMATS and named not in offered:
        endings = " or ".join(f".{each}" for each in offered)
        raise BadInput(f"This export cannot be written as .{named}. End the file's name in {endings}.")
    if named == "json":
        tell(f"Note: {path} will hold JSON Lines, one object on each line. Such files usually end in .jsonl.")
    return named if named in offered else "jsonl"


@contextmanager
def export_to(path: Path | None) -> Iterator[Callable[[Rows], int]]:
    """A function that writes rows in the format that the file's name promises, and counts them."""
    writers = {"jsonl": _json_lines, "csv": _csv, "parquet": _parquet}
    write = writers[format_of(path, writers)]
    with written(path) as file:
        yield partial(write, file=file)


def _json_lines(rows: Rows, file: IO[bytes]) -> int:
    count = 0
    for row in rows:
        file.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
        count += 1
    return count


class _Table(NamedTuple):
    columns: dict[str, set[type]]
    """Each with the types of its values."""
    rows: Iterator[dict[str, Any]]
    size: int


@contextmanager
def _as_table(rows: Rows) -> Iterator[_Table]:
    """Any row may bring a new column, so the rows wait on the disk until the last has been seen."""
    columns = defaultdict[str, set[type]](set)

    def noted(row: dict[str, Any]) -> dict[str, Any]:
        row = {name: flat(value) for name, value in row.items()}
        for name, value in row.items():
            columns[name] |= {type(value)} - {NoneType}
        return row

    with tempfile.TemporaryFile() as waiting:
        size = _json_lines(map(noted, rows), waiting)
        waiting.seek(0)
        yield _Table(columns, map(json.loads, waiting), size)


def _csv(rows: Rows, file: IO[bytes]) -> int:
    with _as_table(rows) as table:
        file.writelines(line.encode() for line in csv_lines(list(table.columns), table.rows))
        return table.size


def _parquet(rows: Rows, file: IO[bytes]) -> int:
    import pyarrow as pa
    from pyarrow import parquet

    with _as_table(rows) as table:
        schema = arrow_schema(table.columns)
        with parquet.ParquetWriter(file, schema) as writer:
            while batch := list(islice(table.rows, _PARQUET_ROWS)):
                writer.write_table(pa.Table.from_pylist(batch, schema))
        return table.size
