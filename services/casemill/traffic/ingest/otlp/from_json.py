"""Records from OTLP's JSON encoding.

Protobuf's own JSON parser is of no use here: it reads OTLP's hexadecimal ids as base64, and one bad
span would cost the whole export. What that parser writes is read too, since Tempo and others hand it out.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic.alias_generators import to_camel

from casemill.lib.bodies.shapes import Unreadable, as_list
from casemill.lib.files.exports import otlp_in
from casemill.lib.files.json_text import MAX_DEPTH
from casemill.traffic.ingest.otlp.record import Record, SpanEvent

_WRONG_SHAPE = (AttributeError, KeyError, TypeError, ValueError, OverflowError)
_SCALARS: dict[str, Callable[[Any], Any]] = {"boolValue": bool, "intValue": int, "doubleValue": float}


def json_records(export: Mapping[str, Any]) -> Iterator[Record | Unreadable]:
    export = otlp_in(export) or export
    if "resource_spans" in export or "resource_logs" in export:
        export = _camel_case(export)
    for groups in "resourceSpans", "batches":
        yield from _each(export, groups, "Spans", "spans", _span)
    yield from _each(export, "resourceLogs", "Logs", "logRecords", _log)


def json_attributes(pairs: list[Any]) -> dict[str, Any]:
    """From OTLP's list of keys and values, wherever else it turns up."""
    try:
        return _attributes(_camel_case(pairs))
    except _WRONG_SHAPE:
        raise Unreadable("its attributes are a list, but not of OTLP's keys and values") from None


def _camel_case(value: Any) -> Any:
    """An attribute's name is a value in OTLP, so it stays as it is."""
    if isinstance(value, dict):
        return {to_camel(name): _camel_case(inner) for name, inner in value.items()}
    return list(map(_camel_case, value)) if isinstance(value, list) else value


def _each(
    export: Mapping[str, Any], groups: str, noun: str, items: str, read: Callable[..., Record]
) -> Iterator[Record | Unreadable]:
    for group in as_list(export.get(groups)):
        try:
            resource = _attributes((group.get("resource") or {}).get("attributes"))
            found = [
                (_text((scoped.get("scope") or scoped.get("instrumentationLibrary") or {}).get("name")), item)
                for scoped in group.get(f"scope{noun}") or group.get(f"instrumentationLibrary{noun}") or []
                for item in scoped.get(items) or []
            ]
        except (*_WRONG_SHAPE, Unreadable):
            yield Unreadable(f"an entry of {groups} does not have the shape of OTLP/JSON")
            continue
        for scope, item in found:
            try:
                yield read(resource, scope, item)
            except Unreadable as error:
                yield error
            except _WRONG_SHAPE:
                yield Unreadable("a field does not have the type that OTLP/JSON gives it")


def _span(resource: Mapping[str, Any], scope: str, span: Any) -> Record:
    status = span.get("status") or {}
    return Record(
        "traces",
        resource,
        scope,
        _text(span.get("name")),
        _attributes(span.get("attributes")),
        trace_id=_text(span.get("traceId")),
        span_id=_text(span.get("spanId")),
        parent_span_id=_text(span.get("parentSpanId")),
        start_ns=_unsigned(span.get("startTimeUnixNano")),
        end_ns=_unsigned(span.get("endTimeUnixNano")),
        failed=status.get("code") in (2, "STATUS_CODE_ERROR"),
        status_message=_text(status.get("message")),
        dropped=_unsigned(span.get("droppedAttributesCount")),
        events=[
            SpanEvent(
                _text(e.get("name")), _unsigned(e.get("timeUnixNano")), _attributes(e.get("attributes"))
            )
            for e in span.get("events") or []
        ],
    )


def _log(resource: Mapping[str, Any], scope: str, log: Any) -> Record:
    return Record(
        "logs",
        resource,
        scope,
        _text(log.get("eventName")),
        _attributes(log.get("attributes")),
        trace_id=_text(log.get("traceId")),
        span_id=_text(log.get("spanId")),
        start_ns=_unsigned(log.get("timeUnixNano")) or _unsigned(log.get("observedTimeUnixNano")),
        body=_value(log.get("body"), 0),
    )


def _text(value: Any) -> str:
    if not isinstance(value, str | None):
        raise TypeError
    return value or ""


def _unsigned(value: Any) -> int:
    if not 0 <= (number := int(value or 0)) < 2**64:
        raise ValueError
    return number


def _attributes(pairs: Any, depth: int = 0) -> dict[str, Any]:
    return {_text(pair["key"]): _value(pair.get("value"), depth) for pair in pairs or []}


def _value(value: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise Unreadable(f"an attribute is nested more than {MAX_DEPTH} levels deep")
    for kind, inner in (value or {}).items():
        if kind in ("stringValue", "bytesValue"):
            return _text(inner)
        if kind in _SCALARS and inner is not None:
            return _SCALARS[kind](inner)
        if kind == "arrayValue":
            return [_value(item, depth + 1) for item in inner.get("values") or []]
        if kind == "kvlistValue":
            return _attributes(inner.get("values"), depth + 1)
    return None
