"""Where an export goes: to standard output, or to a file that appears whole or not at all."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from casemill.lib.errors import BadInput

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


@contextmanager
def export_to(path: Path | None) -> Iterator[Callable[[Iterable[dict[str, Any]]], int]]:
    """A function that writes rows and counts them: as Parquet if the name says so, or else as JSON Lines."""
    with written(path) as file:
        yield partial(_parquet if path and path.suffix.lower() == ".parquet" else _json_lines, file=file)


def _json_lines(rows: Iterable[dict[str, Any]], file: IO[bytes]) -> int:
    count = 0
    for row in rows:
        file.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
        count += 1
    return count


def _parquet(rows: Iterable[dict[str, Any]], file: IO[bytes]) -> int:
    """Lists and mappings are columns of JSON, since tools' schemas have no one shape."""
    import pyarrow as pa
    from pyarrow import parquet

    flat = (
        {
            name: json.dumps(v, ensure_ascii=False) if isinstance(v, list | dict) else v
            for name, v in row.items()
        }
        for row in rows
    )
    batch, count = list(islice(flat, _PARQUET_ROWS)), 0
    types = {bool: pa.bool_(), int: pa.int64()}
    first = batch[0] if batch else {}
    schema = pa.schema([(name, types.get(type(value), pa.string())) for name, value in first.items()])
    with parquet.ParquetWriter(file, schema) as writer:
        while batch:
            writer.write_table(pa.Table.from_pylist(batch, schema))
            batch, count = list(islice(flat, _PARQUET_ROWS)), count + len(batch)
    return count
