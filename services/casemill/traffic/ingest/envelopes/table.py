"""A table of spans: Phoenix's, a warehouse's copy of OpenTelemetry, or an application's own.

A row has the fields of `lib.files.span_columns`, and those of a native record.
"""

import re
from collections.abc import Iterator
from typing import Any

from casemill.lib.bodies import calls
from casemill.lib.bodies.shapes import Unreadable, as_dict, as_text, first, structured, unquoted
from casemill.lib.bodies.usage import COUNTS, usage_of
from casemill.lib.files.span_columns import SpanKind, span_kind
from casemill.lib.files.values import is_blank
from casemill.traffic.ingest.envelopes import cells
from casemill.traffic.ingest.envelopes.attributes import on_the_wire
from casemill.traffic.ingest.envelopes.cells import Row
from casemill.traffic.ingest.envelopes.spans import span, with_its_request
from casemill.traffic.ingest.native import error_text
from casemill.traffic.ingest.otlp.record import Record, SpanEvent
from casemill_contracts.api.ingest import DateOrder

_CONVENTIONS = ("gen_ai.", "llm.", "langfuse.", "langsmith.", "traceloop.", "ai.")
_OPENINFERENCE = (
    *("openinference.", "input.value", "output.value", "llm.input_messages.", "llm.model_name"),
    *("llm.token_count.", "retrieval.documents.", "embedding."),
)
_SAID = {
    "kind": ("mlflow.spanType",),
    "input": ("mlflow.spanInputs",),
    "output": ("mlflow.spanOutputs",),
    "model": ("gen_ai.request.model", "gen_ai.response.model"),
}
_FAILED = {"error", "status_code_error", "statuscode.error", "2", "failed", "failure", "fail"}
_NO_PARENT = ("undefined", "[]")
_FIRST_WORD = re.compile(r"[^\s.:/]*")


def spans(row: Row, dates: DateOrder | None) -> Iterator[Record]:
    for each in cells.listed(row.get("spans"), "spans"):
        yield from _spans(as_dict(each), dates)


def _spans(row: Row, dates: DateOrder | None) -> Iterator[Record]:
    columns = {name.removeprefix("attributes."): value for name, value in as_dict(row.get("columns")).items()}
    attributes = on_the_wire(row.get("attributes")) | on_the_wire(columns)
    parent = _parent(row.get("parent_id"))
    row = {**_said_in(attributes), **row}
    given, returned = _given(row), cells.body(first(row, "response", "output"))
    kind = span_kind(first(attributes, "openinference.span.kind", "gen_ai.operation.name") or row.get("kind"))
    if any(name.startswith(_OPENINFERENCE) for name in attributes):
        # Phoenix's API takes the kind out of the attributes.
        own = {"openinference.span.kind": _openinference_kind(kind, row), "input.value": given}
        attributes = own | {"output.value": returned} | attributes
        given, returned = attributes["input.value"], attributes["output.value"]
    elif given or returned or not any(name.startswith(_CONVENTIONS) for name in attributes):
        kind = kind or _implied_kind(row, has_text=bool(given or returned), is_root=not parent)
        attributes = _genai(kind, row, given, returned) | attributes
    start = cells.time_ns(first(row, "start", "timestamp"), "start time", dates)
    error, message = _error(row)
    record = span(
        row.get("trace_id"),
        row.get("id"),
        parent,
        row.get("name"),
        attributes | cells.present(_context(row) | {"error.type": error}),
        resource=on_the_wire(row.get("resource"))
        | cells.present({"service.name": first(row, "app", "service")}),
        start_ns=start,
        end_ns=cells.time_ns(row.get("end"), "end time", dates) or _end(row, start),
        failed=bool(error) or as_text(row.get("status")).lower() in _FAILED,
        status_message=message,
        events=[_event(as_dict(each)) for each in cells.listed(row.get("events"), "events")],
    )
    yield from (
        with_its_request(record, given, returned, _usage(row)) if kind in ("agent", "other") else [record]
    )


def _parent(cell: Any) -> str:
    cell = structured(cell)
    cell = next(iter(cell), None) if isinstance(cell, list) else cell
    return "" if cell in _NO_PARENT else cells.identifier(cell)


def _said_in(attributes: Row) -> dict[str, Any]:
    """What a span has among its attributes in place of columns."""
    return cells.present({field: unquoted(first(attributes, *names)) for field, names in _SAID.items()})


def _given(row: Row) -> Any:
    """Messages, with the system prompt and tools if these have columns of their own."""
    given = cells.body(first(row, "messages", "prompt", "input"))
    beside = cells.present({name: structured(row.get(name)) for name in ("system", "tools")})
    if not (given and beside):
        return given
    if isinstance(whole := structured(given), dict):
        return beside | whole
    return beside | {"messages": whole if isinstance(whole, list) else [{"role": "user", "content": given}]}


def _openinference_kind(kind: SpanKind | None, row: Row) -> str | None:
    other = "RERANKER" if row.get("kind") == "RERANKER" else "CHAIN"
    return kind and {"model": "LLM", "retrieval": "RETRIEVER", "other": other}.get(kind, kind.upper())


def _implied_kind(row: Row, *, has_text: bool, is_root: bool) -> SpanKind:
    named = span_kind(first_word[0]) if (first_word := _FIRST_WORD.match(as_text(row.get("name")))) else None
    if named in (None, "other") and not is_blank(row.get("tool")):
        return "tool"
    if named in (None, "other") and not is_blank(first(row, "model", "input_tokens", "output_tokens")):
        # A root may hold the sums of its calls' tokens.
        return "other" if is_root and is_blank(row.get("model")) else "model"
    if has_text and not (named or is_root):
        raise Unreadable(
            "it is a span with text, but is not marked as a model call, a tool, a retrieval, an agent or a "
            "chain; name the column that says so with --map span.kind=COLUMN"
        )
    return named or "other"


def _genai(kind: SpanKind, row: Row, given: Any, returned: Any) -> dict[str, Any]:
    own: dict[str, Any] = {"agent.name": row.get("agent")}
    match kind:
        case "model":
            own |= {"operation.name": "chat", "prompt": given, "completion": returned} | _figures(row)
        case "tool":
            own |= {"operation.name": "execute_tool", "tool.name": first(row, "tool", "name")}
            own |= cells.prefixed(
                "tool.call.",
                {
                    "id": row.get("tool_call_id"),
                    "arguments": given,
                    "result": first(row, "response", "output"),
                },
            )
        case "retrieval":
            own |= {
                "operation.name": "retrieval",
                "retrieval.query.text": given,
                "retrieval.documents": returned,
            }
        case "agent":
            own = {"operation.name": "invoke_agent", "agent.name": first(row, "agent", "name")}
        case _:
            return {}
    return cells.prefixed("gen_ai.", own)


def _figures(row: Row) -> dict[str, Any]:
    first_token = cells.amount(row.get("first_token_ms"))
    return {
        **cells.prefixed("request.", as_dict(row.get("parameters"))),
        **cells.prefixed("usage.", _usage(row)),
        "request.model": row.get("model"),
        "response.finish_reasons": row.get("finish_reason"),
        "response.time_to_first_chunk": first_token and first_token / 1000,
    }


def _usage(row: Row) -> dict[str, float | None]:
    own = cells.present({name: cells.amount(row.get(name), whole=True) for name in COUNTS})
    return {**usage_of(as_dict(row.get("usage"))), **own, "cost": cells.amount(row.get("cost_usd"))}


def _context(row: Row) -> dict[str, Any]:
    ids = {
        "session.id": "session_id",
        "user.id": "user_id",
        "casemill.tenant": "tenant",
        "prompt.version": "prompt_version",
    }
    named = {attribute: cells.identifier(row.get(field)) for attribute, field in ids.items()}
    return named | {"metadata": as_dict(row.get("metadata")) or None}


def _error(row: Row) -> tuple[str | None, str]:
    """The kind of error, if a column has one, and the message."""
    message = as_text(row.get("status_message"))
    if is_blank(row.get("error")) or not (error := error_text(structured(row["error"]))):
        return None, message
    return calls.error_kind(error), message or error


def _end(row: Row, start_ns: int) -> int:
    """A bare `duration` has a known unit only in ClickHouse's and Zipkin's tables."""
    bare = 1000 if "service" in row else 1 if "resource" in row else 0
    for field, unit in ("latency_ms", 10**6), ("duration_ns", 1), ("duration", bare):
        if unit and (length := cells.amount(row.get(field))) is not None:
            return start_ns + int(length * unit)
    return 0


def _event(event: Row) -> SpanEvent:
    time = cells.time_ns(first(event, "timestamp", "time", "time_unix_nano", "timeUnixNano"), "event's time")
    return SpanEvent(as_text(event.get("name")), time, on_the_wire(event.get("attributes")))
