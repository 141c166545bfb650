"""The work of `casemill run --dry-run`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from casemill.cli.common import connect, fields_of, print_json, say
from casemill.cli.import_summary import reading_lines, rows_line, unanswered_lines, unused_lines
from casemill.cli.importing import Chunk, Problem, Reader
from casemill.client import Client
from casemill.lib.bodies.columns import kind_of
from casemill.lib.errors import BadInput
from casemill.lib.formatting.counts import counted
from casemill.lib.formatting.money import dollars
from casemill.platform.settings.settings import load_settings
from casemill_contracts.api.dry_run import DryRun, DryRunOptions, PreviewedFeedback, PreviewedRequest
from casemill_contracts.chat import Message

_ROWS, _BYTES, _FILES = 5000, 8 * 2**20, 100
"""For all files together. A trace's spans can lie far apart, so it reads many more rows than it shows."""
_PROBLEMS_SHOWN = 10
_MESSAGES_SHOWN, _CHARS_SHOWN = 12, 400


def show_dry_run(paths: list[Path], reader: Reader, app: str | None, show: int, *, as_json: bool) -> None:
    problems: list[Problem] = []
    reader.report = problems.append
    # Spread over the list, so that each folder of an export has its turn.
    chosen = paths[:: -(-len(paths) // _FILES)]
    firsts = (next(reader.chunks(path, _ROWS // len(chosen), _BYTES // len(chosen)), None) for path in chosen)
    if not (chunks := [chunk for chunk in firsts if chunk]):
        raise reader.nothing_loaded()
    with _connected() as client:
        options = DryRunOptions(app=app, dates=[chunk.dates or "" for chunk in chunks], show=show)
        found = client.ingest.dry_run([chunk.body for chunk in chunks], options)
    for chunk, receipt in zip(chunks, found.receipts, strict=True):
        reader.count(chunk, receipt)
    fields: dict[str, Any] = fields_of(found) | {
        "complete": len(chosen) == len(paths) and all(chunk.is_last for chunk in chunks),
        "formats": _formats(chunks),
        "columns": _columns(reader),
        "unused_columns": list(reader.columns.unused),
        "refused": [each._asdict() for each in sorted(problems, key=lambda each: (each.file, each.line))],
    }
    del fields["receipts"]
    fields["unanswered"] = reader.columns.unanswered if fields["complete"] else None
    for request in fields["requests"]:
        request["may_be_incomplete"] = bool(request["trace_id"]) and not fields["complete"]
    print_json([{**reader.counts, **fields}]) if as_json else say("\n".join(_lines(found, reader, fields)))
    if not (found.request_count or found.feedback_count or reader.counts["dropped"]):
        raise BadInput("These rows would give no request and no feedback.")


@contextmanager
def _connected() -> Iterator[Client]:
    """Where there is no data folder yet, an empty one stands in, and is deleted."""
    settings = load_settings()
    with TemporaryDirectory(prefix="casemill-") as scratch:
        if not (settings.url or settings.clickhouse.url or any(settings.data_dir.glob("*"))):
            key_file = settings.key_file if settings.key_file and settings.key_file.exists() else None
            settings = settings.model_copy(update={"data_dir": Path(scratch), "key_file": key_file})
        with connect(settings) as client:
            yield client


def _formats(chunks: list[Chunk]) -> list[str]:
    records = (json.loads(record) for chunk in chunks for record in chunk.records if record)
    return list(dict.fromkeys(r["export"] if (kind := kind_of(r)) == "export" else kind for r in records))


def _columns(reader: Reader) -> dict[str, str]:
    """For each field, where it was read from."""
    places: dict[str, list[str]] = {}
    for field, place in reader.columns.read_as:
        places.setdefault(field, []).append(".".join(map(str, place)))
    return {field: " or ".join(columns) for field, columns in places.items()}


def _lines(found: DryRun, reader: Reader, fields: dict[str, Any]) -> Iterator[str]:
    for request in found.requests:
        yield from _request(request, fields["complete"])
    if found.feedback:
        yield from ("Feedback", *map(_feedback, found.feedback), "")
    if refused := fields["refused"]:
        yield "Refused"
        yield from ("  {file}:{line}: {reason}".format(**each) for each in refused[:_PROBLEMS_SHOWN])
        yield f"  and {len(refused) - _PROBLEMS_SHOWN:,} more\n" if len(refused) > _PROBLEMS_SHOWN else ""
    yield rows_line(reader.counts) + ("" if fields["complete"] else "; the rest were not looked at")
    yield f"Gives     {counted(found.request_count, 'request')} and {counted(found.feedback_count, 'feedback record')}"
    yield from unanswered_lines(fields["unanswered"] or 0)
    yield from reading_lines(found.unreplayable, found.unread)
    if fields["formats"]:
        yield f"Read as   {', '.join(fields['formats'])}"
    if columns := fields["columns"]:
        yield f"Fields    {', '.join(f'{field}={column}' for field, column in columns.items())}"
    yield from unused_lines(fields["unused_columns"])
    yield "\nThis was a dry run, and nothing was stored."


def _request(request: PreviewedRequest, complete: bool) -> Iterator[str]:
    tokens = {"in": request.input_tokens, "out": request.output_tokens}
    facts = {
        "time": f"{request.started_at:%Y-%m-%d %H:%M:%S} UTC"
        if request.dated
        else "none, so the time of the import is used",
        "model": request.model or "unknown",
        "tokens": ", ".join(f"{count:,} {way}" for way, count in tokens.items() if count is not None)
        or "unknown",
        "cost": "unknown" if request.cost_usd is None else dollars(request.cost_usd),
        "error": request.error,
        "tools": ", ".join(request.tools),
        "replayable": f"no: {request.unreplayable.replace('_', ' ')}" if request.unreplayable else "yes",
        "not read": ", ".join(request.unread),
        "note": request.trace_id
        and not complete
        and "may be incomplete: later rows can hold more of its spans",
    }
    yield f"Request {request.request_id} of {request.app}"
    yield from (f"  {name:<12}{value}" for name, value in facts.items() if value)
    said = list(map(_message, request.messages))
    if (left_out := len(said) - _MESSAGES_SHOWN) > 1:
        said[_MESSAGES_SHOWN // 2 : -_MESSAGES_SHOWN // 2] = [f"  ({left_out:,} more messages)"]
    yield from (*said, "")


def _message(message: Message) -> str:
    calls = (f"{call.function.name}({call.function.arguments})" for call in message.tool_calls)
    parts = (message.content or "", *calls, *["(media)"] * len(message.media))
    return f"  {f'{message.role}:':<12}{_short(' '.join(parts))}"


def _feedback(feedback: PreviewedFeedback) -> str:
    value = None if feedback.value is None else f"{feedback.value:g}"
    parts = (feedback.type, value, feedback.category, feedback.comment and f'"{_short(feedback.comment)}"')
    return f"  on {feedback.target}: {' '.join(filter(None, parts))}"


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _CHARS_SHOWN else f"{line[:_CHARS_SHOWN]}…"
