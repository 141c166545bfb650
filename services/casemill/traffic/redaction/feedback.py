"""Feedback as it is stored, and whether a record without a time has been here before."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from casemill.lib.ids import other_spellings
from casemill.lib.key import Key
from casemill.lib.text.labels import is_sentence
from casemill.platform.db.store import chunks
from casemill.platform.db.table import Row
from casemill.platform.db.tombstones import target_key
from casemill.platform.stage import Context
from casemill.traffic.ingest.public import SESSION_PREFIX, feedback_id
from casemill.traffic.redaction.tables.feedback import CommentRow, FeedbackRow
from casemill_contracts.raw import RawFeedback

_CONTENT = ("target", "app", "tenants", "type", "value", "source", "confidence", "category", "comment_key")


def feedback_rows(context: Context, event: RawFeedback) -> list[Row]:
    row = _feedback_row(context, event)
    # Erased on its way here. The store would see that only if the id was spelled the same.
    if any(target_key(row.app, each) in context.store.barrier.keys() for each in row.spellings):  # noqa: SIM118
        return []
    if not event.feedback.comment:
        return [row]
    redacted = context.redactor.record(event.feedback)
    place = row.model_dump(include={"feedback_id", "target", "app", "arrived_at"})
    return [CommentRow(**place, comment=redacted.model.comment or "", removed=redacted.removed), row]


def _feedback_row(context: Context, event: RawFeedback) -> FeedbackRow:
    key, comment = context.key, event.feedback.comment
    feedback = context.redactor.model(event.feedback.model_copy(update={"comment": None}))
    # Requests from before an organisation was named hold its hash.
    named = [each for each in feedback.tenants if each in context.settings.privacy.organisations]
    return FeedbackRow(
        feedback_id=feedback_id(key, event),
        target=SESSION_PREFIX + feedback.session_id if feedback.session_id else feedback.target,
        spellings=other_spellings(feedback.target) if feedback.target else (),
        app=feedback.app or "",
        tenants=(*feedback.tenants, *map(key.pseudonym, named)),
        type=_name(feedback.type.lower(), key),
        value=feedback.value,
        category=feedback.category or "",
        comment_key=key.digest("comment", comment) if comment else "",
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
    rows = [_feedback_row(context, event) for event in events]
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
