"""Flagging words, and deciding on a flag. The console's process alone does this, one at a time."""

import threading
from collections.abc import Collection

from casemill.admin.erasure.leaks.holds import announcements, to_search_at_once, withhold
from casemill.admin.erasure.leaks.listing import find_leak, texts_about
from casemill.lib.errors import BadInput, Conflict, NotFound
from casemill.platform.db.store import Store
from casemill.platform.stage import Context, Outcome
from casemill.platform.tables.data_quality import DataFault
from casemill.platform.web.auth import Caller
from casemill.privacy.learned import Learned
from casemill.privacy.selected import selected
from casemill.traffic.assembly.public import RequestRow, find_request
from casemill.traffic.redaction.public import FlaggedWords, LeakRow, SampleFacts, new_leak
from casemill_contracts.api.labels import annotator_name
from casemill_contracts.api.leaks import LeakAction, LeakDecision, LeakState, ListedLeak, NewLeak
from casemill_contracts.api.leases import PrivacyFlag
from casemill_contracts.events.erasures import LeakChanged

_MOVES: dict[LeakAction, tuple[LeakState, tuple[LeakState, ...]]] = {
    "confirm": ("flagged", ("confirmed", "removed")),
    "reject": ("flagged", ("rejected",)),
    "stop": ("removed", ("stopped",)),
}
"""The state that each needs, and those that it leads to."""

_STANDING: dict[LeakState, str] = {
    "flagged": "still awaits a decision",
    "confirmed": "has been confirmed, and its words are being removed",
    "removed": "has been confirmed. Its rule can only be stopped",
    "rejected": "has been rejected. Flag the words again if that was wrong",
    "stopped": "has been stopped. Flag the words again if that was wrong",
}

_deciding = threading.Lock()


def _sample(store: Store, sample_id: str) -> SampleFacts | None:
    sql = f"SELECT {', '.join(SampleFacts.model_fields)} FROM samples WHERE sample_id = {{id:String}}"
    return next(iter(store.select(SampleFacts, sql, id=sample_id)), None)


def flag_in_sample(caller: Caller, sample_id: str, actor: str, flag: PrivacyFlag) -> str:
    """The words must be in the sample, so that a labeler cannot try guesses on what the deep pass removed."""
    if (sample := _sample(caller.context.store, sample_id)) is None:
        raise NotFound("This has no stored sample, so words cannot be flagged in it. Flag it without words.")
    return _flag(caller, sample, [sample_id], actor, flag)


def flag_in_request(caller: Caller, wanted: NewLeak) -> str:
    store = caller.context.store
    request = _sample(store, wanted.id)
    if request is None:
        by_sample_id = store.among(RequestRow, "sample_id", [wanted.id])
        request = (by_sample_id[0] if by_sample_id else find_request(caller, wanted.id, wanted.app)).facts
    return _flag(caller, request, None, annotator_name(caller.name), wanted)


def _flag(
    caller: Caller, request: SampleFacts, ids: Collection[str] | None, actor: str, flag: PrivacyFlag
) -> str:
    """It is safe to repeat."""
    if not flag.words:
        raise BadInput("Select the words that leaked.")
    context = caller.context
    store, key = context.store.unfiltered, context.key
    words = selected(key, flag.words, is_name=flag.kind == "name", allowed=context.settings.privacy.allow)
    phrases = tuple(sorted({*words.phrases, *words.variants}))
    with _deciding:
        earlier = [
            row for row in store.among(LeakRow, "sample_id", [request.sample_id]) if row.phrases == phrases
        ]
        leak = next((row for row in earlier if row.state not in ("rejected", "stopped")), None)
        if leak is None:
            sought = Learned(key, ((phrase, phrase) for phrase in words.phrases))
            texts = texts_about(store, sought, request.trace_key, request.sample_id, ids)
            if not set().union(*map(sought.found_in, texts)).issuperset(words.phrases):
                raise BadInput(
                    "Those words are not in its text. Select whole words. "
                    "A placeholder is not a leak, and an id can only be flagged without words."
                )
            leak = new_leak(
                request.sample_id,
                phrases,
                len(earlier),
                kind=flag.kind,
                trace_key=request.trace_key,
                ordinary=words.ordinary,
                tenants=context.stored_tenants,
                flagged_by=actor,
                flagged_at=context.now(),
            )
        caller.audit("leak.flag", [leak.leak_id, request.sample_id])
        if leak.state != "flagged":
            return leak.leak_id
        fault = DataFault(
            kind="privacy_flag", subject=leak.sample_id, reason=leak.kind, app=request.app, at=leak.flagged_at
        )
        store.insert([leak.hold(request.trace_key, request.sample_id, request.tenant), leak, fault])
    context.shared(FlaggedWords).refresh()
    withhold(context, leak, to_search_at_once(store))
    _announce(context, leak.leak_id)
    return leak.leak_id


def decide(caller: Caller, leak_id: str, decision: LeakDecision) -> ListedLeak:
    """Deciding the same again changes nothing."""
    context, (needed, results) = caller.context, _MOVES[decision.action]
    with _deciding:
        leak, listed = find_leak(context.store, leak_id)
        if leak.state not in (needed, *results):
            raise Conflict(f"Nothing was done, because this flag {_STANDING[leak.state]}.")
        if leak.state == needed and decision.action == "confirm":
            _require_seen(context, listed, decision)
        caller.audit(f"leak.{decision.action}", [leak_id])
        if leak.state == needed:
            context.store.insert(
                [leak.moved(state=results[0], decided_by=caller.name, decided_at=context.now())]
            )
    context.shared(FlaggedWords).refresh()
    _announce(context, leak_id)
    return find_leak(context.store, leak_id)[1]


def _require_seen(context: Context, leak: ListedLeak, decision: LeakDecision) -> None:
    if leak.searched is None:
        _announce(context, leak.leak_id)  # a crash may have cut the first announcement off
        raise Conflict(
            "Stored text is still being searched for these words. Confirm when they have been counted."
        )
    if leak.broad and not decision.anyway:
        why = f"These words are in {leak.requests:,} of {leak.searched:,} requests"
        why += ", and in the dictionary" * leak.ordinary
        raise Conflict(
            f"{why}. Removing them cannot be undone; pass --anyway if you mean it.",
            console=f"{why}. Removing them cannot be undone, so tick the box if you mean it.",
        )


def _announce(context: Context, leak_id: str) -> None:
    events = [LeakChanged(leak_id=leak_id), *announcements(context.store.unfiltered, leak_id)]
    context.pipeline.commit("erasure.leaks", Outcome(events=events))
