"""Carries out erasures and retention. An order is an event, so one that a crash cut short is resumed."""

import time
from collections.abc import Sequence

from casemill.admin.erasure import footprint, purge
from casemill.admin.erasure.footprint import Footprint
from casemill.admin.erasure.tables import Erasure
from casemill.platform.db.store import chunks
from casemill.platform.db.tombstones import REFRESH_SECONDS
from casemill.platform.step import Link, Outcome, Ref, Step, Tick
from casemill_contracts.events.erasures import ErasureOrdered, SamplesErased
from casemill_contracts.events.traffic import ImportClosed
from casemill_contracts.topics import ERASURE_ORDERS, IMPORTS


class Eraser(Step):
    name = "erasure"
    consumes = (ERASURE_ORDERS, IMPORTS)
    tick_seconds = 600

    def handle(self, events: Sequence[ErasureOrdered | ImportClosed]) -> Outcome:
        return self._sweep()

    def tick(self, tick: Tick) -> Outcome:
        outcome = self._sweep()
        if self.context.store.first(Erasure, "1"):
            purge.delete_erased(self.context.store)  # in case a stalled process wrote after the purge
        return outcome

    def _sweep(self) -> Outcome:
        store, outcome = self.context.store, Outcome()
        returned = footprint.returned(store)
        due = "finished_at IS NULL OR erasure_id IN {ids:Array(String)}"
        for order in store.where(Erasure, due, ids=list(returned)):
            outcome.extend(self._carry_out(order, returned.get(order.erasure_id, set())))
        purge.delete_expired(store, self.context.now())
        return outcome

    def _carry_out(self, order: Erasure, returned: set[str]) -> Outcome:
        store, now = self.context.store, self.context.now
        found = footprint.erased_by(store, order.erasure_id)
        found.trace_keys |= returned
        # Until other processes see the tombstones, they may still make a sample or a case.
        for _ in range(2):
            found = footprint.follow(store, found)
            store.insert(footprint.tombstones(found, order.erasure_id, now()))
            store.barrier.refresh()
            if self.context.settings.kafka.brokers:
                time.sleep(REFRESH_SECONDS)
        if order.finished_at or not order.removed:
            counts = purge.count_rows(store, found.keys())
            removed = {
                table: order.removed.get(table, 0) + counts.get(table, 0) for table in order.removed | counts
            }
            order = order.model_copy(update={"removed": removed, "finished_at": None})
            store.insert([order])  # before the purge, after which nothing could be counted
        purge.delete_erased(store)
        return Outcome(
            events=[
                *(
                    SamplesErased(erasure_id=order.erasure_id, sample_ids=tuple(i))
                    for i in chunks(found.sample_ids)
                ),
                *(
                    SamplesErased(erasure_id=order.erasure_id, case_ids=tuple(i))
                    for i in chunks(found.case_ids)
                ),
            ],
            links=_links(order, found),
            marks=[order.model_copy(update={"finished_at": now()})],
        )


def _links(order: Erasure, found: Footprint) -> list[Link]:
    made, note = Ref("erasure", order.erasure_id), f"by {order.scope}"
    return [
        *(Link(made, Ref("request", key), trace_key=key, note=note) for key in found.trace_keys),
        *(Link(made, Ref("case", case_id), note=note) for case_id in found.case_ids),
    ]
