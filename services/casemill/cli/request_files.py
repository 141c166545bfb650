"""The export of requests. The server writes the text, and no row is read here."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

from casemill.cli.exports import format_of, written
from casemill_contracts.api.assembly import ListingFormat


def export_requests(ask: Callable[[ListingFormat], Iterable[bytes]], path: Path | None) -> int:
    """In the format that the file's name promises. Returns how many there were."""
    format_ = format_of(path, ("jsonl", "csv", "parquet"))
    with written(path) as file:
        if format_ == "parquet":
            return _parquet(ask("flat"), file)
        if format_ == "csv":
            return _csv(ask("csv"), file)
        count = 0
        for block in ask("spaced"):
            file.write(block)
            count += block.count(b"\n")
        return count


def _csv(blocks: Iterable[bytes], file: IO[bytes]) -> int:
    lines = quotes = 0
    for block in blocks:
        file.write(block)
        *ended, rest = block.split(b"\n")
        for line in ended:
            quotes += line.count(b'"')
            lines += quotes % 2 == 0  # or else the line broke within a cell
        quotes += rest.count(b'"')
    return lines - 1


def _parquet(blocks: Iterable[bytes], file: IO[bytes]) -> int:
    from pyarrow import parquet

    from casemill.calls.request_tables import FLAT, flat_tables

    count = 0
    with parquet.ParquetWriter(file, FLAT) as writer:
        for table in flat_tables(blocks):
            writer.write_table(table)
            count += len(table)
    return count
