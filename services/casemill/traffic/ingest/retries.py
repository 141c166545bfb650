"""Tells a retry of feedback that has no time from a user who goes back to an earlier rating.

The two look the same, so a record that was seen before counts as a retry, unless its own body shows the
change of mind: it follows a new rating there, or the body goes back to it more often than is stored.
"""

from collections import Counter

from casemill.platform.stage import Context
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.hooks import STORED_UNDATED
from casemill_contracts.base import Event
from casemill_contracts.feedback import Feedback
from casemill_contracts.raw import RawFeedback


def drop_retried_feedback(batch: Batch, context: Context) -> None:
    # What a new request carries is new, which spares most batches of requests the query.
    doubtful = [
        event
        for event in batch.outcome.events
        if isinstance(event, RawFeedback)
        and not event.feedback.timestamp
        and (not event.carried or event.feedback.target in batch.resent)
    ]
    if not doubtful:
        return
    counts = context.ask(STORED_UNDATED)(context, doubtful)
    stored = {id(event): count for event, count in zip(doubtful, counts, strict=True)}
    turns, kept = _Turns(), list[Event]()
    for event in batch.outcome.events:
        if not isinstance(event, RawFeedback) or id(event) not in stored:
            kept.append(event)
        elif event.carried:
            kept += [] if stored[id(event)] else [event]
        elif new := turns.if_new(event, stored[id(event)]):
            kept.append(new)
        else:
            batch.repeated += 1
    batch.outcome.events = kept


class _Turns:
    """The ratings of one body, in its order."""

    def __init__(self) -> None:
        self._latest: dict[object, Feedback] = {}
        self._turns = Counter[Feedback]()
        self._changed: set[object] = set()

    def if_new(self, event: RawFeedback, stored: int) -> RawFeedback | None:
        feedback = event.feedback
        subject = feedback.target, feedback.session_id, feedback.app, feedback.type
        if self._latest.get(subject) == feedback:
            return None
        self._latest[subject] = feedback
        self._turns[feedback] += 1
        if self._turns[feedback] <= stored and subject not in self._changed:
            return None
        self._changed.add(subject)
        if self._turns[feedback] + stored == 1:
            return event  # its id is of its content alone, so a retry that overtakes the store is harmless
        return event.model_copy(
            update={"feedback": feedback.model_copy(update={"timestamp": event.arrived_at})}
        )
