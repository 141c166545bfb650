"""Telling from a file's content which harness wrote it."""

import json
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from casemill.lib.errors import BadInput
from casemill.lib.files.rows import TOO_LONG, ZIP, BrokenRow, FileRow, read_rows
from casemill.lib.harnesses import inspect_logs, junit, lm_eval, promptfoo
from casemill.lib.harnesses.found import Found, check_size

_IN_A_FOLDER = ("*.xml", "*.eval", "????-??-??T*.json", "samples_*.jsonl")
_NOT_RESULTS = ("failsafe-summary.xml", "testng-results.xml")
_OPENING_BYTES = 256


def files_in(path: Path) -> list[Path]:
    """surefire writes a file for each class, and Inspect AI and lm-evaluation-harness one for each task."""
    if not path.is_dir():
        return [path]
    found = sorted(
        each for pattern in _IN_A_FOLDER for each in path.rglob(pattern) if each.name not in _NOT_RESULTS
    )
    if not found:
        raise BadInput(
            f"{path} has no JUnit report, Inspect AI log or lm-evaluation-harness samples. Give a file."
        )
    return found


def kind_of(path: Path) -> str:
    """A pipe can be read only once, so it is taken to hold rows."""
    if not path.is_file():
        return "rows"
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES)
    if opening.startswith(ZIP):
        return "archive"
    return (
        "xml" if opening.decode(json.detect_encoding(opening), "replace").lstrip().startswith("<") else "rows"
    )


def read_file(path: Path) -> Iterator[Found]:
    """A plain table's rows come without fields, as only its columns can say what they are."""
    try:
        match kind_of(path):
            case "archive":
                yield from inspect_logs.read([inspect_logs.unpacked(path)])
            case "xml":
                with path.open("rb") as file:
                    yield from junit.read(file)
            case _:
                yield from _of_rows(path)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror or 'it is damaged'}.") from None
    except ValueError as error:
        raise BadInput(f"Cannot read {path}: {error}. Nothing was judged.") from None


def _whole_rows(path: Path) -> Iterator[FileRow]:
    for count, row in enumerate(read_rows(path), 1):
        check_size(count, path)
        if isinstance(row, BrokenRow):
            hint = " Inspect AI's .eval and promptfoo's .jsonl may be larger." * row.reason.startswith(
                TOO_LONG
            )
            raise BadInput(f"{path}, line {row.line}: {row.reason}.{hint} Nothing was judged.")
        yield row


def _of_rows(path: Path) -> Iterator[Found]:
    rest = _whole_rows(path)
    if (first := next(rest, None)) is None:
        return
    rows = chain([first], rest)
    fields: Iterator[Mapping[str, Any]] = (row.fields for row in rows)
    if lm_eval.is_totals(first.fields):
        raise ValueError("it has only totals; run lm_eval with --log_samples, and give its samples files")
    if inspect_logs.is_log(first.fields):
        yield from inspect_logs.read(fields)
    elif promptfoo.results_in(first.fields):
        yield from promptfoo.read(fields)
    elif lm_eval.is_sample(first.fields):
        yield from lm_eval.read(fields, path.name)
    else:
        yield from (Found(f"line {row.line}", {}, row.fields) for row in rows)
