"""Jaeger's JSON, as its UI downloads it and its API returns it."""

from collections.abc import Iterator
from typing import Any

from casemill.lib.bodies.shapes import Unreadable, as_dict, as_text
from casemill.lib.files.values import truth
from casemill.traffic.ingest.envelopes import cells
from casemill.traffic.ingest.envelopes.cells import Row
from casemill.traffic.ingest.envelopes.spans import span
from casemill.traffic.ingest.otlp.record import Record, SpanEvent


def trace(given: Row) -> Iterator[Record]:
    """A whole trace, or one span with its process, as Jaeger's stores hold them."""
    row = cells.named(given)
    processes = as_dict(row.get("processes"))
    for each in map(cells.named, cells.listed(row["spans"], "spans") if "spans" in row else [row]):
        process = as_dict(each.get("process") or processes.get(as_text(each.get("process_id"))))
        tags = _tags(each.get("tags"))
        start = cells.time_ns(each.get("start_time"), "start time")
        microseconds = cells.amount(each.get("duration"))
        yield span(
            _padded(each.get("trace_id"), 32),
            _padded(each.get("span_id"), 16),
            _padded(_parent(each), 16),
            each.get("operation_name"),
            tags,
            resource=_tags(process.get("tags")) | {"service.name": process.get("serviceName")},
            scope=as_text(tags.get("otel.scope.name") or tags.get("otel.library.name")),
            start_ns=start,
            end_ns=0 if microseconds is None else start + int(microseconds * 1000),
            failed=tags.get("otel.status_code") == "ERROR" or bool(truth(tags.get("error"))),
            status_message=as_text(tags.get("otel.status_description")),
            dropped=int(cells.amount(tags.get("otel.dropped_attributes_count")) or 0),
            events=[_event(as_dict(log)) for log in cells.listed(each.get("logs"), "logs")],
        )


def _padded(value: Any, digits: int) -> str:
    """Jaeger leaves out leading zeros."""
    own = cells.identifier(value)
    return own.zfill(digits) if own.isalnum() else own


def _parent(row: Row) -> Any:
    """A reference into another trace is a link. One that follows from a span is a parent if there is no other."""
    references = [cells.named(each) for each in cells.listed(row.get("references"), "references")]
    own = [each for each in references if each.get("trace_id", row.get("trace_id")) == row.get("trace_id")]
    own.sort(key=lambda each: each.get("ref_type") != "CHILD_OF")
    return own[0].get("span_id") if own else row.get("parent_span_id")


def _tags(pairs: Any) -> dict[str, Any]:
    tags = cells.listed(pairs, "tags")
    if not all(isinstance(tag, dict) and isinstance(tag.get("key"), str) for tag in tags):
        raise Unreadable("it is a Jaeger trace, but its tags are not keys and values")
    return {tag["key"]: tag.get("value") for tag in tags}


def _event(log: Row) -> SpanEvent:
    fields = _tags(log.get("fields"))
    name = as_text(fields.pop("event", None))
    return SpanEvent(name, cells.time_ns(log.get("timestamp"), "log's time"), fields)
