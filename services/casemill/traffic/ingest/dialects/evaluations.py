"""Feedback that travels with traces: GenAI evaluation events and OpenInference annotations."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from casemill.lib.bodies.shapes import Unreadable, as_dict, as_name, as_text
from casemill.lib.files.values import number
from casemill.traffic.ingest.dialects import reading
from casemill.traffic.ingest.otlp.record import Record
from casemill.traffic.ingest.scores import Scales, category_and_comment, score_of_label
from casemill_contracts.feedback import Feedback

_SOURCES = {"HUMAN": "user", "LLM": "model", "CODE": "rule"}
_NUMBERED = [(noun, f"{noun}s.0.{noun}.name") for noun in ("annotation", "evaluation")]
_SESSION_IDS = ("gen_ai.conversation.id", "session.id")


def evaluated_last(records: Iterable[Record | Unreadable], scales: Scales) -> Iterator[Record | Unreadable]:
    """The same records, but those with evaluations wait until all of their scores have been noticed."""
    waiting = []
    for record in records:
        if isinstance(record, Record) and (results := _all_results(record)):
            for fields in results:
                scales.notice(as_text(fields.get("name")), fields.get("score"))
            waiting.append(record)
        else:
            yield record
    yield from waiting


def _all_results(record: Record) -> list[Mapping[str, Any]]:
    parts = (record.attributes, *[event.attributes for event in record.events])
    try:
        return [fields for attributes in parts for fields in _results(attributes)]
    except Unreadable:  # it is said when the record is read
        return []


def evaluations(record: Record, scales: Scales) -> Iterator[Feedback | Unreadable]:
    """One that cannot be taken is given as its error, since it must not cost the span that it is on."""
    for fields in _results(record.attributes):
        try:
            yield _feedback(record, fields, scales)
        except Unreadable as error:
            yield Unreadable(str(error), "invalid_feedback")


def _results(attributes: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    if "gen_ai.evaluation.name" in attributes:
        result = reading.under(attributes, "gen_ai.evaluation.")
        yield {
            "name": result["name"],
            "score": result.get("score.value"),
            "label": result.get("score.label"),
            "explanation": result.get("explanation"),
            "response_id": attributes.get("gen_ai.response.id"),
        }
    for noun, first_name in _NUMBERED:
        if first_name in attributes:
            for each in reading.indexed(attributes, f"{noun}s."):
                yield as_dict(as_dict(each).get(noun))


def _feedback(record: Record, fields: Mapping[str, Any], scales: Scales) -> Feedback:
    # The response is the better guide: an evaluation may well be made in a trace of its own.
    target = as_name(fields.get("response_id")) or record.trace_id
    session = (
        None if target else next(filter(None, map(as_name, map(record.attributes.get, _SESSION_IDS))), None)
    )
    if not (target or session):
        raise Unreadable("it has no trace id, gen_ai.response.id or session id")
    if not (name := as_name(fields.get("name"))):
        raise Unreadable("its evaluation has no name")
    verdict = score_of_label(label := fields.get("label"))
    value = _value(name, fields.get("score"), verdict, scales)
    said = category_and_comment(
        as_text(label) if verdict is None else None, as_text(fields.get("explanation"))
    )
    if value is None and not any(said.values()):
        raise Unreadable("its evaluation has no score, label or explanation")
    kind = scales.type_of(name)
    return Feedback(
        target=target,
        session_id=session,
        type=kind,
        value=value,
        category=said["category"],
        comment=said["comment"],
        source=_SOURCES.get(
            as_text(fields.get("annotator_kind")), "user" if kind == "rating" else "evaluator"
        ),
        timestamp=record.started_at,
    )


def _value(name: str, score: object, verdict: float | None, scales: Scales) -> float | None:
    """A label such as `pass` stands in for a score that is missing, or on a scale that we do not know."""
    try:
        return scales.share(name, score if isinstance(score, bool) else number(score))
    except ValueError:
        return verdict
    except Unreadable:
        if verdict is None:
            raise
        return verdict
