"""Feedback that travels with traces: GenAI evaluation events and OpenInference annotations."""

from collections.abc import Iterator, Mapping
from typing import Any

from casemill.lib.bodies.shapes import Unreadable, as_amount, as_dict, as_name, as_text
from casemill.traffic.ingest.dialects import reading
from casemill.traffic.ingest.otlp.record import Record
from casemill.traffic.ingest.scores import feedback_type, score_of_label
from casemill_contracts.feedback import Feedback

_SOURCES = {"HUMAN": "user", "LLM": "model", "CODE": "rule"}


def evaluations(record: Record) -> Iterator[Feedback | None]:
    """None for one whose score cannot be put on a scale from 0 to 1. Explanations are not kept."""
    attributes = record.attributes
    if "gen_ai.evaluation.name" in attributes:
        result = reading.under(attributes, "gen_ai.evaluation.")
        fields = {
            "name": result["name"],
            "score": result.get("score.value"),
            "label": result.get("score.label"),
        }
        # The response is the better guide: an evaluation may well be made in a trace of its own.
        yield _feedback(record, as_name(attributes.get("gen_ai.response.id")) or record.trace_id, fields)
    for noun in ("annotation", "evaluation"):
        if f"{noun}s.0.{noun}.name" in attributes:
            for each in reading.indexed(attributes, f"{noun}s."):
                yield _feedback(record, record.trace_id, as_dict(as_dict(each).get(noun)))


def _feedback(record: Record, target: str, fields: Mapping[str, Any]) -> Feedback | None:
    if not target:
        raise Unreadable("it has neither a trace id nor gen_ai.response.id", "invalid_feedback")
    score = as_amount(fields.get("score"))
    value = score if score is not None and score <= 1 else score_of_label(fields.get("label"))
    if value is None or not (name := as_name(fields.get("name"))):
        return None
    kind = feedback_type(name)
    return Feedback(
        target=target,
        type=kind,
        value=value,
        source=_SOURCES.get(
            as_text(fields.get("annotator_kind")), "user" if kind == "rating" else "evaluator"
        ),
        timestamp=record.started_at,
    )
