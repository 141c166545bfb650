"""The usual columns of a table of spans."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

from casemill.lib.files.json_text import decoded
from casemill.lib.files.tables import column_name, spellings
from casemill.lib.files.values import is_blank

SpanKind = Literal["model", "tool", "retrieval", "agent", "embedding", "other"]

# A name with a dot is a column of that name, or a key inside a column.
_USUAL = {
    "trace_id": "trace_id context.trace_id root_span_id trace traceid",
    "id": "span_id context.span_id spanid observation_id run_id step_id id",
    "parent_id": "parent_span_id parent_id parent parent_span parent_run_id parent_step_id span_parents "
    "parentspanid parentid",
    "name": "name span_name operation_name op_name span_data.name span_attributes.name operation",
    "kind": "span_type step_type run_type type span_kind kind meta.kind meta.span.kind span_data.type "
    "span_attributes.type operation",
    "start": "start_time start_time_unix_nano start_time_ns start_time_ms start_ns start_ms started_at "
    "start_timestamp start metrics.start",
    "end": "end_time end_time_unix_nano end_time_ns end_time_ms end_ns end_ms ended_at finished_at "
    "end_timestamp end metrics.end",
    "duration_ns": "duration_ns duration_nano",
    "duration": "duration",
    "status": "status_code status.status_code status.code status level",
    "status_message": "status_message status.message status.description exception error_info",
    "input": "inputs meta.input span_data.input arguments",
    "output": "outputs meta.output span_data.output result",
    "model": "span_data.model metadata.model",
    "usage": "usage_details token_usage span_data.usage metrics",
    "tool": "tool_name tool",
    "tool_call_id": "tool_call_id",
    "agent": "agent_name agent",
    "metadata": "metadata",
    "attributes": "attributes span_attributes tags",
    "resource": "resource.attributes resource_attributes resource",
    "service": "local_endpoint.serviceName",
    "events": "events span_events",
}
MAPPED = ("trace_id", "id", "parent_id", "name", "kind", "start", "end", "status", "attributes")
"""The fields that `--map span.FIELD=COLUMN` may name."""

_KINDS: dict[SpanKind, str] = {
    "model": "llm llm_call llm_request generation chat chat_completion chat_model completion text_completion "
    "generate_content inference model model_call model_generation",
    "tool": "tool tool_call tool_use tool_execution execute_tool function function_call",
    "retrieval": "retriever retrieval retrieve",
    "agent": "agent agent_run invoke_agent",
    "embedding": "embedding embeddings",
    "other": "chain span workflow task trace root step general guardrail reranker evaluator parser prompt",
}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}
_OF_A_LOG = {"request_id", "prompt", "response", "messages", "question", "answer"}
_OF_FEEDBACK = {"value", "score", "rating", "stars", "comment", "category", "thumbs"}

Place = tuple[str, ...]
"""A column, and the keys that lead to a value inside it."""


def span_kind(label: object) -> SpanKind | None:
    return _KIND_OF.get(column_name(label)) if isinstance(label, str) and len(label) < 40 else None


def names_a_parent(columns: tuple[str, ...]) -> bool:
    return "parent_id" in _places(columns)


def is_span(row: Mapping[str, Any]) -> bool:
    """A request's log may carry its trace and span ids too, so these alone do not make a span."""
    columns = tuple(row)
    places, names = _places(columns), spellings(columns).keys()
    if inner_spans(row):
        return True
    if not (names & {"trace_id", "context.trace_id"} or _first(row, places.get("trace_id", ()))):
        # Without its trace a span is refused, which is better than a request for each.
        return "parent_span_id" in names or {"span_id", "parent_id"} <= names
    if "parent_id" in places:
        return "id" in places
    if names & _OF_FEEDBACK:
        return False
    # JSON leaves out the parent of a root.
    kind = span_kind(_first(row, places.get("kind", ())))
    if names & {"span_id", "context.span_id", "context"}:
        described = places.keys() & {"name", "kind"} and not names & _OF_A_LOG
        return bool(described) or kind in ("agent", "other")
    return "id" in places and kind in ("agent", "other") and not names & _OF_A_LOG


def inner_spans(row: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Those of a row that is a whole trace, unless it is also a request."""
    spans = row.get("spans")
    if not isinstance(spans, list) or row.keys() & (_OF_A_LOG - {"request_id"}):
        return []
    if not all(isinstance(span, dict) and "id" in _places(tuple(span)) for span in spans):
        return []
    trace = next((row[name] for name in ("trace_id", "traceId", "id") if name in row), None)
    shared = {name: value for name, value in row.items() if column_name(name) in ("session_id", "user_id")}
    return [
        shared | span | ({} if "trace_id" in _places(tuple(span)) else {"trace_id": trace}) for span in spans
    ]


def span_fields(row: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a span that a request does not have, each from the first of its columns with a value."""
    places = _places(tuple(row))
    fields = {field: value for field, each in places.items() if (value := _first(row, each)) is not None}
    # OpenTelemetry's own kind, such as INTERNAL, must not hide a column that says more.
    labels = (_first(row, (place,)) for place in places.get("kind", ()))
    if label := next(filter(span_kind, labels), None):
        fields["kind"] = label
    spread = {name: value for name, value in row.items() if is_attribute(name) and not _is_empty(value)}
    return fields | {"columns": spread}


def is_attribute(column: str) -> bool:
    return column.startswith(
        ("attributes.", "gen_ai.", "llm.", "openinference.", "input.value", "output.value")
    )


def span_columns(columns: tuple[str, ...]) -> set[str]:
    """Those that `span_fields` reads."""
    usual = {place[0] for places in _places(columns).values() for place in places}
    return usual | set(filter(is_attribute, columns))


@lru_cache(maxsize=256)
def _places(columns: tuple[str, ...]) -> dict[str, tuple[Place, ...]]:
    spelled = spellings(columns)
    found: dict[str, tuple[Place, ...]] = {}
    for field, names in _USUAL.items():
        for name in names.split():
            head, *rest = [name] if name in spelled else name.split(".")
            if head in spelled:
                found[field] = (*found.get(field, ()), (spelled[head], *rest))
    return found


def _first(row: Mapping[str, Any], places: tuple[Place, ...]) -> Any:
    return next((value for place in places if not _is_empty(value := value_at(row, place))), None)


def _is_empty(value: Any) -> bool:
    """Text such as `None` may be what a tool returned."""
    return value == "" if isinstance(value, str) else is_blank(value)


def value_at(row: Mapping[str, Any], place: Place) -> Any:
    value = row[place[0]]
    for step in place[1:]:
        value = decoded(value)
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value
