"""Leaves out requests that were erased, and lets in what is new although it has an erased id or user.

The store would drop the former anyway. Here it is done before the reply, which can then say so.
"""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set

from casemill.platform.db.tombstones import REFRESH_SECONDS, Tombstone, target_key
from casemill.platform.stage import Context
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.hooks import ERASED_PEOPLE, ErasedPerson
from casemill.traffic.ingest.keys import row_digest, text_key, trace_key
from casemill.traffic.ingest.marks import row_mark, text_mark, user_mark
from casemill_contracts.events.erasures import ErasureOrdered
from casemill_contracts.raw import Fragment, RawFragment


class People:
    """The erased users and sessions, kept in memory so that a batch costs no query."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._orders: dict[tuple[str, str], list[ErasedPerson]] = {}
        self._fresh_until = -math.inf
        context.store.barrier.listeners.append(self._expire)

    def _expire(self) -> None:
        self._fresh_until = -math.inf

    def _current(self) -> dict[tuple[str, str], list[ErasedPerson]]:
        if time.monotonic() >= self._fresh_until:
            orders = defaultdict(list)
            for order in self._context.ask(ERASED_PEOPLE)(self._context.store):
                orders[order.scope, order.subject].append(order)
            self._orders, self._fresh_until = dict(orders), time.monotonic() + REFRESH_SECONDS
        return self._orders

    def named_in(self, fragment: Fragment) -> Iterator[ErasedPerson]:
        return self.named(fragment.user_id, fragment.session_id)

    def named(self, user_id: str | None, session_id: str | None) -> Iterator[ErasedPerson]:
        orders = self._current()
        for scope, id_ in (("user", user_id), ("session", session_id)):
            if orders and id_:
                yield from orders.get((scope, self._context.key.pseudonym(id_)), ())

    def of_erasure(self, erasure_id: str) -> ErasedPerson | None:
        orders = (order for same in self._current().values() for order in same)
        return next((order for order in orders if order.erasure_id == erasure_id), None)


def traces_of(batch: Batch, context: Context, records: Sequence[Fragment]) -> list[str | None]:
    """The trace under which to store each native record, or None for one that was erased."""
    traces: list[str | None] = [f"{record.app}\0{record.request_id}" for record in records]
    if not (erased := context.store.barrier.keys()):
        return traces
    traces = [
        None if _under_another_id(batch, context, erased, record) else trace
        for record, trace in zip(records, traces, strict=True)
    ]
    # An erased trace key stays shut, so a new request under its id gets the next one, which may be shut too.
    while shut := {n: key for n, t in enumerate(traces) if t and (key := trace_key(batch.key, t)) in erased}:
        stones = {each.key: each for each in context.store.unfiltered.among(Tombstone, "key", shut.values())}
        for n, key in shut.items():
            traces[n] = f"{traces[n]}\0" if _is_new(context, erased, stones[key], records[n]) else None
    return traces


def _under_another_id(batch: Batch, context: Context, erased: Set[str], record: Fragment) -> bool:
    request_id = record.request_id or ""
    digest = row_digest(request_id)
    if digest and row_mark(digest) in erased:
        return True
    for order in context.shared(People).named_in(record):
        if record.started_at:
            if record.started_at <= order.ordered_at:
                return True
            continue
        # Without a time, only its text can tell. But live, under a fresh id, it is the user asking again.
        ids = (request_id, batch.key.pseudonym(request_id))
        fresh_id = not digest and all(target_key("", id_) not in erased for id_ in ids)
        if text_mark(order.subject, text_key(batch.key, record)) in erased:
            if batch.origin == "import" or not fresh_id:
                return True
        elif not order.marked and batch.origin == "import" and not fresh_id:
            return True
    return False


def _is_new(context: Context, erased: Set[str], stone: Tombstone, record: Fragment) -> bool:
    """Whether a record is another request than the erased one whose id it has. In doubt it is not."""
    key, same_user = context.key, False
    if user_mark(stone.key) in erased:
        same_user = user_mark(stone.key, key.pseudonym(record.user_id or "")) in erased
        if record.user_id and not same_user:
            return True
    if text_mark(stone.key) not in erased:  # format 1 stored it
        order = context.shared(People).of_erasure(stone.erasure_id)
        named = order and getattr(record, f"{order.scope}_id")
        return bool(order and named and key.pseudonym(named) != order.subject)
    if text_mark(stone.key, text_key(key, record)) in erased:
        return False
    return not (same_user and record.started_at and record.started_at <= stone.at)


def drop_erased_traces(batch: Batch, context: Context, erased: Set[str]) -> None:
    """Spans of an erased trace, and of an earlier trace of an erased user that was not here at the time."""
    people = context.shared(People)
    spans = [e for e in batch.outcome.events if isinstance(e, RawFragment) and e.fragment.kind != "request"]
    keys = {trace: trace_key(batch.key, trace) for trace in {event.trace for event in spans}}
    gone, orders = {trace for trace, key in keys.items() if key in erased}, set[str]()
    for event in spans:
        began = event.fragment.started_at
        for order in () if event.trace in gone else people.named_in(event.fragment):
            if began and began <= order.ordered_at:
                # Its other spans, which name nobody, may be stored already or be still to come.
                stone = Tombstone(
                    key=keys[event.trace], kind="trace_key", erasure_id=order.erasure_id, at=batch.now
                )
                batch.outcome.rows.append(stone)
                gone.add(event.trace)
                orders.add(order.erasure_id)
    dropped = [event for event in spans if event.trace in gone]
    for fragment in (event.fragment for event in dropped):
        ids = (fragment.trace_id, fragment.request_id, fragment.response_id)
        batch.erased_ids |= {(fragment.app, id_) for id_ in ids if id_}
    batch.drop(dropped)
    batch.outcome.events += [ErasureOrdered(erasure_id=id_) for id_ in sorted(orders)]
