"""Feedback that names an erased id is left out, unless it is about a new request that has taken the id."""

from collections.abc import Set

from casemill.lib.ids import other_spellings
from casemill.platform.db.tombstones import target_key
from casemill.platform.stage import Context
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.erased import People
from casemill.traffic.ingest.hooks import HOLDERS
from casemill.traffic.ingest.keys import feedback_id, trace_key
from casemill.traffic.ingest.marks import feedback_mark
from casemill_contracts.feedback import Feedback
from casemill_contracts.raw import RawFeedback, RawFragment
from casemill_contracts.topics import REDACTED

_SETTLE_SECONDS = 5.0


def drop_erased_feedback(batch: Batch, context: Context, erased: Set[str], *, may_wait: bool) -> None:
    """The erased id stays shut, so the new request's feedback is stored under that request's trace key."""
    given = (event for event in batch.outcome.events if isinstance(event, RawFeedback))
    batch.drop([event for event in given if _was_erased(batch, context, erased, event)])
    events, dropped = batch.outcome.events, list[RawFeedback]()
    with_its_request = batch.erased_ids | {(None, id_) for _, id_ in batch.erased_ids}
    doubtful = {
        n: (event, shut)
        for n, event in enumerate(events)
        if isinstance(event, RawFeedback)
        and (
            (shut := _shut_target(batch, erased, event.feedback))
            or (event.feedback.app, event.feedback.target) in with_its_request
        )
    }
    if not doubtful:
        return
    here = {
        (app, event.fragment.request_id): trace_key(batch.key, event.trace)
        for event in events
        if isinstance(event, RawFragment)
        for app in (event.fragment.app, None)
    }
    if may_wait and any((e.feedback.app, e.feedback.target) not in here for e, _ in doubtful.values()):
        context.pipeline.settle(_SETTLE_SECONDS, through=REDACTED)  # its request may have just come
    found = context.ask(HOLDERS)(context.store.unfiltered, (shut[1] for _, shut in doubtful.values() if shut))
    stored = found | {("", id_): key for (_, id_), key in found.items()}
    for n, (event, shut) in doubtful.items():
        feedback = event.feedback
        named = feedback.app, feedback.target
        holder = here.get(named)
        if named in with_its_request and not event.carried:
            holder = None
        elif shut and not holder:
            again = feedback_mark(target_key(*shut), feedback.type, feedback.value, feedback.timestamp)
            holder = None if again in erased else stored.get(shut)
        if holder and holder not in erased:
            events[n] = event.model_copy(update={"feedback": feedback.model_copy(update={"target": holder})})
            batch.resent |= {holder} if feedback.target in batch.resent else set()
        else:
            dropped.append(event)
    batch.drop(dropped)


def _was_erased(batch: Batch, context: Context, erased: Set[str], event: RawFeedback) -> bool:
    """A session can go on after an erasure, so only what was said of it before is left out."""
    given_at = event.feedback.timestamp
    return feedback_id(batch.key, event) in erased or any(
        given_at <= order.ordered_at if given_at else batch.origin == "import"
        for order in context.shared(People).named(None, event.feedback.session_id)
    )


def _shut_target(batch: Batch, erased: Set[str], feedback: Feedback) -> tuple[str, str] | None:
    """Its application and id as they were stored, which is as a keyed hash if they held personal data."""
    apps = (feedback.app, batch.key.pseudonym(feedback.app)) if feedback.app else ("",)
    ids = (feedback.target, batch.key.pseudonym(feedback.target), *other_spellings(feedback.target))
    forms = ((app, id_) for app in apps for id_ in ids)
    return next((form for form in forms if target_key(*form) in erased), None)
