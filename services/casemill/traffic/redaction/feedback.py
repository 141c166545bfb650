"""Feedback as it is stored, and whether a record without a time has been here before."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from casemill.lib.key import Key
from casemill.lib.text.labels import is_sentence
from casemill.platform.db.store import chunks
from casemill.platform.stage import Context
from casemill.traffic.redaction.tables.feedback import FeedbackRow
from casemill_contracts.raw import RawFeedback

_CONTENT = ("target", "app", "tenants", "type", "value", "source", "confidence")


def feedback_row(context: Context, event: RawFeedback) -> FeedbackRow:
    feedback, key = context.redactor.model(event.feedback), context.key
    # A rating that is sent by itself is no retry of the one that its request carried.
    purpose = "carried feedback" if event.carried and feedback.timestamp is None else "feedback"
    return FeedbackRow(
        feedback_id=key.digest(purpose, event.feedback.model_dump_json()),
        target=feedback.target,
        app=feedback.app or "",
        tenants=feedback.tenants,
        type=_name(feedback.type.lower(), key),
        value=feedback.value,
        source=_name(feedback.source, key),
        confidence=feedback.confidence,
        origin=event.origin,
        given_at=feedback.timestamp or event.arrived_at,
        arrived_at=event.arrived_at,
        carried=event.carried,
    )


def _name(text: str, key: Key) -> str:
    return key.pseudonym(text) if is_sentence(text) else text


def stored_undated(context: Context, events: Sequence[RawFeedback]) -> list[int]:
    """By content rather than by id, since format 1 put the time of arrival in a live record's id."""
    rows = [feedback_row(context, event) for event in events]
    sql = (
        f"SELECT feedback_id, carried, {', '.join(_CONTENT)} FROM feedback "
        "WHERE target IN {keys:Array(String)} AND given_at = arrived_at SETTINGS final = 0"
    )
    stored = {
        found["feedback_id"]: (_content(found), found["carried"])
        for keys in chunks(row.target for row in rows)
        for found in context.store.unfiltered.query(sql, keys=keys)
    }
    known = Counter(stored.values())
    return [sum(known[_content(vars(row)), carried] for carried in {False, row.carried}) for row in rows]


def _content(fields: Mapping[str, Any]) -> object:
    return tuple(tuple(fields[name]) if name == "tenants" else fields[name] for name in _CONTENT)
