"""Which tool's export a row is from, told by its columns."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal

from casemill.lib.files.json_text import decoded
from casemill.lib.files.span_columns import is_span, names_a_parent
from casemill.lib.files.tables import column_name, spellings

Export = Literal[
    "batch_request",
    "batch_result",
    "jaeger",
    "langfuse_download",
    "langfuse_observation",
    "langfuse_score",
    "langfuse_trace",
    "langsmith_feedback",
    "langsmith_run",
    "litellm",
    "phoenix_annotation",
    "spans",
]

LANGFUSE_TYPES = {
    *("SPAN", "EVENT", "GENERATION", "AGENT", "TOOL"),
    *("CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
}
_LANGFUSE_TRACE = frozenset(
    """id timestamp name metadata user_id session_id input output tags release version environment public
    bookmarked project_id external_id created_at updated_at html_path latency total_cost observations scores
    """.split()  # noqa: SIM905
)

_OF_A_LOG = "prompt response messages question answer completion model"
# For each export, the groups of which a row has at least one column each, and the columns that it never has.
_COLUMNS: tuple[tuple[Export, tuple[str, ...], str], ...] = (
    ("jaeger", ("trace_id", "spans", "processes"), ""),
    ("jaeger", ("trace_id", "span_id", "operation_name", "references process"), ""),
    ("langsmith_run", ("run_type", "inputs outputs parent_run_id parent_run_ids child_runs"), ""),
    ("langsmith_run", ("dotted_order",), ""),
    ("langsmith_feedback", ("key", "score value comment", "run_id feedback_source"), f"type {_OF_A_LOG}"),
    ("litellm", ("call_type", "start_time", "response_cost spend litellm_call_id custom_llm_provider"), ""),
    ("batch_request", ("custom_id", "body params"), "response result prompt messages output answer"),
    ("phoenix_annotation", ("annotator_kind", "name annotation_name"), _OF_A_LOG),
    ("langfuse_observation", ("parent_observation_id",), ""),
    ("langfuse_download", ("trace scores", "observations"), f"id {_OF_A_LOG}"),
    (
        "langfuse_score",
        (
            "name",
            "value string_value",
            "trace_id session_id observation_id",
            "data_type source observation_id",
        ),
        f"type input output {_OF_A_LOG}",
    ),
    (
        "langfuse_trace",
        ("id", "timestamp", "html_path bookmarked observations"),
        f"trace_id {_OF_A_LOG}",
    ),
)
_BATCH_RESULT = {"id", "custom_id", "response", "error", "result"}


def otlp_in(row: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """The OTLP/JSON export that a row is. Tempo puts one under `trace`, and Jaeger under `result`."""
    for export in row, row.get("trace"), row.get("result"):
        if isinstance(export, Mapping) and (
            not {"resourceSpans", "resourceLogs", "resource_spans", "resource_logs"}.isdisjoint(export)
            or _is_tempo(export.get("batches"))
        ):
            return export
    return None


def _is_tempo(batches: Any) -> bool:
    marks = {"resource", "scopeSpans", "instrumentationLibrarySpans"}
    return isinstance(batches, list) and any(isinstance(b, dict) and marks & b.keys() for b in batches[:1])


def export_of(row: Mapping[str, Any]) -> Export | None:
    """None for a row that is a request or a piece of feedback by itself."""
    columns = tuple(row)
    if export := _by_columns(columns):
        return export
    spelled = spellings(columns)
    if "custom_id" in spelled and spelled.keys() <= _BATCH_RESULT and _is_batch_result(row):
        return "batch_result"
    # JSON may leave out the parent of a root.
    is_root = {"id", "trace_id", "type", "start_time"} <= spelled.keys() and not names_a_parent(columns)
    if is_root and "span_id" not in spelled and str(row[spelled["type"]]).strip('"') in LANGFUSE_TYPES:
        return "langfuse_observation"
    return "spans" if is_span(row) else None


def unknown_columns(export: Export, columns: Iterable[str]) -> list[str]:
    """Langfuse's UI adds a column to a trace for each name of a score."""
    if export != "langfuse_trace":
        return []
    return sorted(name for name in columns if column_name(name.partition(".")[0]) not in _LANGFUSE_TRACE)


@lru_cache(maxsize=256)
def _by_columns(columns: tuple[str, ...]) -> Export | None:
    # A data frame spreads an object over columns such as `inputs.question`.
    names = {name.partition(".")[0] for name in spellings(columns)}
    for export, groups, never in _COLUMNS:
        if all(names.intersection(group.split()) for group in groups) and names.isdisjoint(never.split()):
            return export
    # These names are also those of an application's own log, so nothing else may be among them.
    if {"id", "timestamp", "name"} <= names <= _LANGFUSE_TRACE and (
        {"metadata", "user_id", "session_id"} <= names or names & {"project_id", "release", "public"}
    ):
        return "langfuse_trace"
    return None


def _is_batch_result(row: Mapping[str, Any]) -> bool:
    outcome = decoded(row.get("response") or row.get("result"))
    if isinstance(outcome, dict):
        return bool(outcome.keys() & {"status_code", "body"}) or ("result" in row and "type" in outcome)
    return not outcome and bool(row.get("error"))
