"""Carries out erasures and retention. An order is an event, so one that a crash cut short is resumed.

An order that fails for good becomes a dead letter, and holds nothing else up. It stays unfinished, so
every later sweep tries it again.
"""

import time
from collections.abc import Collection, Sequence
from contextlib import nullcontext

from casemill.admin.erasure import footprint, plain_ids, purge, retention
from casemill.admin.erasure.failures import left_for_later
from casemill.admin.erasure.footprint import Footprint
from casemill.admin.erasure.marks import marks
from casemill.admin.erasure.tables import Erasure
from casemill.platform.db.mutations import wait_for_old_parts
from casemill.platform.db.store import chunks
from casemill.platform.db.tombstones import REFRESH_SECONDS
from casemill.platform.stage import Link, Outcome, Ref, Stage, Tick
from casemill_contracts.base import Event
from casemill_contracts.events.erasures import ErasureOrdered, SamplesErased
from casemill_contracts.topics import ERASURE_ORDERS, IMPORTS


class Eraser(Stage):
    name = "erasure"
    consumes = (ERASURE_ORDERS, IMPORTS)
    tick_seconds = 600

    def handle(self, events: Sequence[Event]) -> Outcome:
        outcome = self._sweep({event.erasure_id for event in events if isinstance(event, ErasureOrdered)})
        with left_for_later("Retention"):
            retention.delete_expired(self.context.store, self.context.now())
        return outcome

    def tick(self, tick: Tick) -> Outcome:
        store = self.context.store
        # Written now, so that what follows can fail the tick and still leave these orders finished.
        self.context.pipeline.commit(self.name, self._sweep())
        try:
            retention.delete_expired(store, self.context.now())
        finally:
            if store.first(Erasure, "1"):
                purge.delete_erased(store)  # in case a stalled process wrote after the purge
                plain_ids.delete_from_outbox(store)
        return Outcome()

    def _sweep(self, ordered: Collection[str] = ()) -> Outcome:
        """Carry out every order that is due. Only those just `ordered` can fail the batch."""
        store, outcome = self.context.store, Outcome()
        returned = footprint.returned(store)
        due = store.where(Erasure, "finished_at IS NULL ORDER BY ordered_at")
        due += [
            order for order in store.among(Erasure, "erasure_id", {*returned, *ordered}) if order.finished_at
        ]
        for order in due:
            id_ = order.erasure_id
            with nullcontext() if id_ in ordered else left_for_later(f"Erasure {id_}"):
                outcome.extend(self._carry_out(order, returned.get(id_, set())))
        for order in store.where(Erasure, "finished_at IS NOT NULL AND NOT ids_hashed"):  # by format 1
            if order not in due:
                with left_for_later(f"Hashing the ids of erasure {order.erasure_id}"):
                    self._hash_ids(footprint.erased_by(store, order.erasure_id))
                    outcome.marks.append(self._with_hashed_ids(order))
        return outcome

    def _carry_out(self, order: Erasure, returned: set[str]) -> Outcome:
        store, now = self.context.store, self.context.now
        stored = footprint.erased_by(store, order.erasure_id)
        found = stored | Footprint(trace_keys=returned)
        # Until other processes see the tombstones, they may still make a sample or a case.
        for _ in range(2):
            found = footprint.follow(store, found)
            store.insert(footprint.tombstones(found - stored, order.erasure_id, now()))
            stored |= found
            store.barrier.refresh()
            if self.context.settings.kafka.brokers:
                time.sleep(REFRESH_SECONDS)
        store.insert(marks(store, found, order, now()))
        store.barrier.refresh()
        if order.finished_at or not order.removed:
            counts = purge.count_rows(store, found)
            removed = {
                table: order.removed.get(table, 0) + counts.get(table, 0) for table in order.removed | counts
            }
            order = order.model_copy(update={"removed": removed, "finished_at": None})
            store.insert([order])  # before the purge, after which nothing could be counted
        try:
            self._hash_ids(found)
        finally:
            purge.delete_erased(store, order.erasure_id)
        wait_for_old_parts(store, plain_ids.TABLES)
        return Outcome(
            events=announcements(order.erasure_id, found),
            links=_links(order, found),
            marks=[self._with_hashed_ids(order).model_copy(update={"finished_at": now()})],
        )

    def _hash_ids(self, found: Footprint) -> None:
        store, key = self.context.store, self.context.key
        plain_ids.hash_in_lineage(store, key, found)
        plain_ids.hash_in_orders(store, key)
        plain_ids.delete_from_outbox(store)

    def _with_hashed_ids(self, order: Erasure) -> Erasure:
        subject = self.context.key.hidden(order.subject) if order.scope == "request" else order.subject
        return order.model_copy(update={"subject": subject, "ids_hashed": True})


def announcements(erasure_id: str, gone: Footprint) -> list[Event]:
    """For whoever holds copies of the samples and cases."""
    return [
        *(SamplesErased(erasure_id=erasure_id, sample_ids=tuple(ids)) for ids in chunks(gone.sample_ids)),
        *(SamplesErased(erasure_id=erasure_id, case_ids=tuple(ids)) for ids in chunks(gone.case_ids)),
    ]


def _links(order: Erasure, found: Footprint) -> list[Link]:
    made, note = Ref("erasure", order.erasure_id), f"by {order.scope}"
    return [
        *(Link(made, Ref("request", key), trace_key=key, note=note) for key in found.trace_keys),
        *(Link(made, Ref("case", case_id), note=note) for case_id in found.case_ids),
    ]
