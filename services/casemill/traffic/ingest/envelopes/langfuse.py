"""Langfuse's traces and observations, from blob storage, the UI or the API."""

from collections.abc import Iterator
from typing import Any

from casemill.lib.bodies.shapes import Unreadable, as_dict, as_text, first, structured, unquoted
from casemill.lib.files.exports import LANGFUSE_TYPES
from casemill.traffic.ingest.envelopes import cells, scores
from casemill.traffic.ingest.envelopes.cells import Row
from casemill.traffic.ingest.envelopes.spans import span, whole_request, with_its_request
from casemill.traffic.ingest.otlp.record import Record

_WRAPPERS = ("SPAN", "AGENT", "CHAIN")


def download(row: Row) -> Iterator[Record | Row]:
    """One trace with its observations and scores, as the trace's page saves it."""
    if "trace" in row:
        yield from trace(as_dict(row["trace"]) | {"observations": None})
    yield from _inside(cells.named(row))


def trace(given: Row) -> Iterator[Record | Row]:
    row = _cells(given)
    start = cells.time_ns(row.get("timestamp"), "timestamp")
    seconds = cells.amount(row.get("latency")) if "html_path" in row else None  # the API's unit is certain
    end = start + int(seconds * 1e9) if start and seconds else 0
    root = span(
        row.get("id"), row.get("id"), None, row.get("name"), _context(row), start_ns=start, end_ns=end
    )
    yield whole_request(
        root, row.get("input"), row.get("output"), {"cost": cells.amount(row.get("total_cost"))}
    )
    yield from _inside(row)


def _inside(row: Row) -> Iterator[Record | Row]:
    """A list of traces has only the ids of these."""
    for name, read in ("observations", observation), ("scores", score):
        inner = structured(row.get(name))
        for each in inner if isinstance(inner, list) else ():
            if isinstance(each, dict):
                yield from read(cells.present({"trace_id": row.get("id")}) | each)


def score(row: Row) -> Iterator[Row]:
    return scores.langfuse(_cells(row))


def observation(given: Row) -> Iterator[Record]:
    row = _cells(given)
    model = first(row, "provided_model_name", "model")
    kind = as_text(row.get("type")).upper() or ("GENERATION" if model else "")
    if kind not in LANGFUSE_TYPES:
        raise Unreadable("it is a Langfuse observation, but its type is missing or not a known one")
    own = {
        "type": kind.lower(),
        "input": cells.body(row.get("input")),
        "output": row.get("output") if kind == "TOOL" else cells.body(row.get("output")),
        "level": row.get("level"),
        "status_message": row.get("status_message"),
        "prompt.version": cells.identifier(row.get("prompt_version")),
    }
    if kind in ("GENERATION", "EMBEDDING"):
        own |= {
            "model.name": model,
            "model.parameters": as_dict(row.get("model_parameters")) or None,
            "usage_details": _usage(row) or None,
            "cost_details": _cost(row),
            "completion_start_time": as_text(row.get("completion_start_time")),
        }
    record = span(
        row.get("trace_id"),
        row.get("id"),
        row.get("parent_observation_id"),
        row.get("name"),
        _context(row) | cells.prefixed("langfuse.observation.", own),
        start_ns=cells.time_ns(row.get("start_time"), "start time"),
        end_ns=cells.time_ns(row.get("end_time"), "end time"),
        failed=row.get("level") == "ERROR",
        status_message=as_text(row.get("status_message")),
    )
    yield from with_its_request(record, own["input"], own["output"], {}) if kind in _WRAPPERS else [record]


def _cells(row: Row) -> dict[str, Any]:
    """The UI's CSV has the JSON of each value, and other exports have that of the input and output."""
    plain = {name: unquoted(value) for name, value in cells.named(row).items() if value != "null"}
    return cells.present(plain)


def _context(row: Row) -> dict[str, Any]:
    return cells.prefixed("langfuse.observation.metadata.", as_dict(row.get("metadata"))) | {
        "session.id": cells.identifier(row.get("session_id")),
        "user.id": cells.identifier(row.get("user_id")),
    }


def _usage(row: Row) -> dict[str, float]:
    """The older fields hold zero for a count that is not known, and may count characters or seconds."""
    details = as_dict(row.get("usage_details")) or as_dict(row.get("provided_usage_details"))
    older = as_dict(row.get("usage"))
    if not details and (older.get("unit") or row.get("unit") or "TOKENS") == "TOKENS":
        details = {
            "input": older.get("input") or first(row, "input_usage", "prompt_tokens", "input_tokens"),
            "output": older.get("output") or first(row, "output_usage", "completion_tokens", "output_tokens"),
        }
    counts = {
        name: n for name, value in details.items() if (n := cells.amount(value, whole=True)) is not None
    }
    return counts if any(counts.values()) else {}


def _cost(row: Row) -> dict[str, float] | None:
    """Langfuse writes zero for a model that it has no price for."""
    details = as_dict(row.get("cost_details")) or as_dict(row.get("provided_cost_details"))
    totals = (details.get("total"), row.get("total_cost"), row.get("calculated_total_cost"))
    parts = sum(cells.amount(value) or 0 for value in details.values())
    total = next(filter(None, map(cells.amount, totals)), parts)
    return {"total": total} if total else None
