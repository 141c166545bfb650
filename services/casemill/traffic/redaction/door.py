"""The one door through which people read any request's text, whether or not it is a sample.

It needs a role that may read text, keeps to the caller's tenants, runs the deep pass and is audited.
It stores nothing else: no sample, and so no labeling task.
"""

import logging
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from casemill.lib.errors import TRANSIENT, Unavailable
from casemill.lib.graders.calls import recorded_results
from casemill.platform.db.table import SAMPLE_DAYS, UNSAMPLED_TEXT_DAYS
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.privacy.excerpts import bearing_on
from casemill.privacy.walk import free_texts
from casemill.traffic.redaction.excerpts import first_words, latest_question, new_in, reads_in
from casemill.traffic.redaction.flagged import any_open, is_held, stored_holds
from casemill.traffic.redaction.hooks import ASSEMBLED, SEALED
from casemill.traffic.redaction.tables.fragments import removed_from
from casemill.traffic.redaction.tables.samples import SampleFacts, SampleRow
from casemill.traffic.redaction.tables.sessions import withdrawn_for_good
from casemill.traffic.redaction.withholding import unless_withheld
from casemill_contracts.api.access import Role
from casemill_contracts.api.texts import TextState
from casemill_contracts.chat import Conversation, FunctionCall, Message

log = logging.getLogger(__name__)


_READERS = (Role.CURATOR, Role.RELEASE)
_READ_OF_A_QUESTION = 400
"""More than is shown, so that no value is cut in two before it has been looked for."""


class Opened(NamedTuple):
    state: TextState
    conversation: Conversation | None = None
    part: Conversation | None = None
    frozen: bool = False
    """The text is its sample's."""


class _Kept(NamedTuple):
    request: SampleFacts
    state: TextState
    text: Conversation | None = None
    frozen: bool = False


def may_read(caller: Caller) -> bool:
    return caller.may(*_READERS)


def typed_reason(caller: Caller, reason: str) -> str:
    """Whoever typed it may have had a conversation in front of them, and quoted it."""
    return reason if may_read(caller) or not reason else "(the reason is shown to those who may read text)"


@contextmanager
def kept_ready(context: Context) -> Iterator[None]:
    """A server readies the deep pass at its start, so that the first reader does not wait for it."""

    def load() -> None:
        try:
            context.redactor.text("Please ask Quillon Barrowe about it.", deep=True)
        except TRANSIENT as error:
            log.warning("No text can be opened yet (%s)", type(error).__name__)

    threading.Thread(target=load, name="deep-pass-model", daemon=True).start()
    yield


def open_request(
    caller: Caller,
    trace_key: str,
    part: Conversation | None = None,
    *,
    as_sampled: bool = False,
    to_decide: bool = False,
) -> Opened:
    """A request as it stands, or its sample once that is all that is left.

    `part` is more of its text after the fast pass, such as one step's. `as_sampled` prefers the sample,
    whose text then stays as it is for good, since a label may be about it.
    Flagged words withhold it, except from whoever is `to_decide` on them.
    """
    caller.require(*_READERS)
    context = caller.context
    kept = next(iter(_kept(context, [trace_key], as_sampled=as_sampled, to_decide=to_decide)), None)
    if kept is None or (text := kept.text) is None:
        return Opened(kept.state if kept else "expired")
    if part and any_open(context) and is_held(context, kept.request, free_texts(part)):
        return Opened("flagged")
    caller.audit("sample.read" if as_sampled and kept.frozen else "request.read", [kept.request.sample_id])
    if kept.frozen:  # which no longer tells what the deep pass found in it, so `part` is left out
        return Opened("ready", text, frozen=True)

    def deep_pass() -> Opened:
        removed = removed_from(context.store.unfiltered, [trace_key]).get(trace_key, ())
        whole = context.redactor.record(text, deep=True, removed=removed)
        return Opened("ready", whole.model, part and context.redactor.record(part, True, whole.removed).model)

    return unless_withheld("A request", deep_pass) or Opened("withheld")


def open_turns(caller: Caller, trace_keys: Sequence[str], after: str | None) -> dict[str, Opened]:
    """What each of a session's requests, given in order, adds to the conversation.

    `after` is the turn before them, if there is one. A value that is found in any is removed from all.
    """
    caller.require(*_READERS)
    context, keys = caller.context, [*filter(None, [after]), *trace_keys]
    found = sorted(_kept(context, keys), key=lambda kept: keys.index(kept.request.trace_key))
    turns = [kept for kept in found if kept.request.trace_key != after]
    readable = [(kept, kept.text) for kept in found if kept.text]
    caller.audit("request.read", (kept.request.sample_id for kept in turns if kept.text))

    def deep_pass() -> dict[str, Opened]:
        known = context.redactor.removed_in({each for _, text in readable for each in free_texts(text)})
        known.update(*removed_from(context.store.unfiltered, keys).values())
        opened, before = {}, None
        for kept, text in readable:
            if (key := kept.request.trace_key) != after:
                new = context.redactor.record(new_in(text, before, whole=key == keys[0]), True, known)
                opened[key] = Opened("ready", new.model, frozen=kept.frozen)
            before = text
        return opened

    closed = {kept.request.trace_key: Opened("withheld" if kept.text else kept.state) for kept in turns}
    return closed | (unless_withheld("A session", deep_pass) or {})


def openings(caller: Caller, trace_keys: Iterable[str]) -> dict[str, str]:
    """The first words of the user's latest question, for those of the requests that the caller may read.

    It is empty for a role that may not read text. A sealed holdout's requests are left out, so that looking
    down a list does not use up its views. In a page, pass each through the filter `chips`.
    """
    if not may_read(caller):
        return {}
    context = caller.context
    store, redactor = context.store.unfiltered, context.redactor
    found = _kept(context, trace_keys)
    sealed = context.ask(SEALED)(store) if found else ()
    asked = [
        (kept, kept.text, question)
        for kept in found
        if kept.text and kept.request.sample_id not in sealed and (question := latest_question(kept.text))
    ]
    caller.audit("request.preview", (kept.request.sample_id for kept, _, _ in asked))
    removed = removed_from(store, (kept.request.trace_key for kept, _, _ in asked if not kept.frozen))

    def deep_pass(key: str, text: Conversation, question: str) -> str:
        piece = first_words(question, _READ_OF_A_QUESTION, tidy=False)
        others = (each for each in dict.fromkeys(free_texts(text)) if each != piece)
        known = redactor.removed_in(bearing_on(first_words(piece), others)).union(removed.get(key, ()))
        return redactor.record(Message(role="user", content=piece), True, known).model.content or ""

    shown = {}
    try:
        for kept, text, question in asked:
            key = kept.request.trace_key
            shown[key] = (
                question
                if kept.frozen
                else unless_withheld("An opening", partial(deep_pass, key, text, question))
            )
    except Unavailable as error:  # a list is of use without them
        log.warning("Openings were left out: %s", error)
    return {key: first_words(words) for key, words in shown.items() if words}


def open_reads(caller: Caller, trace_keys: Collection[str]) -> dict[str, list[tuple[FunctionCall, str]]]:
    """Each request's calls of tools that only read, with their results, for replay to answer others with."""
    caller.require(*_READERS)
    context = caller.context
    found = [
        (kept, kept.text, reads)
        for kept in (_kept(context, trace_keys, as_sampled=True) if trace_keys else ())
        if kept.text and (reads := reads_in(kept.text)).messages
    ]
    caller.audit("request.tool_results", (kept.request.sample_id for kept, _, _ in found))
    removed = removed_from(
        context.store.unfiltered, (k.request.trace_key for k, _, _ in found if not k.frozen)
    )

    def deep_pass(key: str, text: Conversation, reads: Conversation) -> Conversation:
        bearing = bearing_on(" ".join(free_texts(reads)), dict.fromkeys(free_texts(text)))
        known = context.redactor.removed_in(bearing).union(removed.get(key, ()))
        return context.redactor.record(reads, True, known).model

    opened = {}
    for kept, text, reads in found:
        key = kept.request.trace_key
        safe = (
            reads if kept.frozen else unless_withheld("A tool's result", partial(deep_pass, key, text, reads))
        )
        opened[key] = [(call, result or "") for _, call, result in recorded_results(safe or Conversation())]
    return opened


def _kept(
    context: Context, trace_keys: Iterable[str], *, as_sampled: bool = False, to_decide: bool = False
) -> list[_Kept]:
    """Those of the requests that exist for this context. Text that is not `frozen` still needs the deep pass."""
    store, now = context.store.unfiltered, context.now()
    erased = store.barrier.keys()
    requests = [
        (request, text)
        for request, text in context.ask(ASSEMBLED)(store, trace_keys)
        if not (context.tenants and request.tenant not in context.stored_tenants)
        and erased.isdisjoint((request.trace_key, request.sample_id))
    ]
    facts = [request for request, _ in requests]
    withdrawn, held = withdrawn_for_good(context, facts), {e.sample_id for e in stored_holds(context, facts)}

    def within(request: SampleFacts, days: int) -> bool:
        return now - request.arrived_at < timedelta(days=days)  # the store deletes some time later

    fresh = {r.trace_key: text for r, text in requests if text and within(r, UNSAMPLED_TEXT_DAYS)}
    wanted = (r.sample_id for r, _ in requests if as_sampled or r.trace_key not in fresh)
    samples = {row.sample_id: row for row in store.among(SampleRow, "sample_id", wanted)}

    def kept(request: SampleFacts) -> _Kept:
        if request.sample_id in withdrawn:
            return _Kept(request, "withdrawn")
        if (sample := samples.get(request.sample_id)) and within(request, SAMPLE_DAYS):
            return _Kept(request, "ready", sample.conversation, frozen=True)
        text = fresh.get(request.trace_key)
        return _Kept(request, "ready" if text else "expired", text)

    def unless_flagged(kept: _Kept) -> _Kept:
        request, text = kept.request, kept.text
        if text and (request.sample_id in held or is_held(context, request, free_texts(text))):
            return _Kept(request, "flagged")
        return kept

    found = list(map(kept, facts))
    return list(map(unless_flagged, found)) if any_open(context) and not to_decide else found
