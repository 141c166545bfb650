"""Other tools' scores as native feedback records. The trace is the surest target, where the row has it."""

from collections.abc import Iterator
from typing import Any

from casemill.lib.bodies.shapes import as_dict, as_text, first
from casemill.lib.files.values import is_blank
from casemill.traffic.ingest.envelopes import cells
from casemill.traffic.ingest.envelopes.cells import Row
from casemill.traffic.ingest.scores import score_of_label

_SOURCES = {"eval": "model", "llm": "model", "model": "model", "auto_eval": "model", "code": "rule"}


def langfuse(row: Row) -> Iterator[Row]:
    """The number of a categorical score is only its label's code."""
    kind, value, label = as_text(row.get("data_type")).upper(), row.get("value"), row.get("string_value")
    comment = row.get("comment")
    if kind in ("TEXT", "CORRECTION"):
        value, label, comment = None, None, first(row, "long_string_value", "string_value", "value")
    elif kind == "CATEGORICAL":
        value, label = None, label or value
    target = _target(row, "trace_id", "observation_id") or {"session_id": row.get("session_id")}
    yield target | _signal(row.get("name"), value, label, comment, row.get("source"), row.get("timestamp"))


def langsmith(given: Row) -> Iterator[Row]:
    """Its `session_id` is the project."""
    row = cells.named(given)
    source = as_dict(row.get("feedback_source")).get("type")
    signal = _signal(
        row.get("key"), row.get("score"), row.get("value"), row.get("comment"), source, row.get("created_at")
    )
    yield _target(row, "trace_id", "run_id") | signal


def phoenix(given: Row) -> Iterator[Row]:
    row = cells.named(given)
    row = as_dict(row.get("context")) | as_dict(row.get("result")) | row
    signal = _signal(
        first(row, "annotation_name", "name"),
        *map(row.get, ("score", "label", "explanation", "annotator_kind", "created_at")),
    )
    yield (_target(row, "trace_id", "span_id") or {"session_id": row.get("session_id")}) | signal


def _target(row: Row, *names: str) -> dict[str, Any]:
    ids = (cells.identifier(row.get(name)) for name in names)
    return cells.present({"request_id": next(filter(None, ids), None)})


def _signal(name: Any, score: Any, label: Any, comment: Any, source: Any, time: Any) -> dict[str, Any]:
    """A label that is not a verdict, such as `billing`, is a category."""
    is_verdict = score_of_label(label) is not None or cells.amount(label) is not None
    return cells.present(
        {
            "type": name,
            "value": label if is_blank(score) and is_verdict else score,
            "category": label if isinstance(label, str) and not is_verdict else None,
            "comment": comment,
            "source": _SOURCES.get(as_text(source).lower()),
            "timestamp": time,
        }
    )
