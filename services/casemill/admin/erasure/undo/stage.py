"""Carries out orders to undo an import. An order is an event, so one that a crash cut short is resumed."""

from collections.abc import Sequence

from casemill.admin.erasure.stage import announcements
from casemill.admin.erasure.undo.plan import Plan
from casemill.lib.errors import Unavailable
from casemill.platform.stage import Outcome, Stage, Tick
from casemill.traffic.ingest.public import UndoRow
from casemill_contracts.base import Event
from casemill_contracts.events.erasures import UndoOrdered
from casemill_contracts.events.traffic import FragmentStored, ImportClosed, ImportRemoved
from casemill_contracts.topics import LABELS, REDACTED, UNDO_ORDERS, Topic

_SETTLE_SECONDS = 30.0


class Undoer(Stage):
    name = "erasure.undo"
    consumes = (UNDO_ORDERS,)
    max_batch = 1
    tick_seconds = 600

    def handle(self, events: Sequence[UndoOrdered]) -> Outcome:
        for undo in self.context.store.among(UndoRow, "undo_id", (event.undo_id for event in events)):
            if undo.finished_at is None:
                self._carry_out(undo)
        return Outcome()

    def tick(self, tick: Tick) -> Outcome:
        """For an order that failed, or whose event a crash cut off."""
        for undo in self.context.store.where(UndoRow, "finished_at IS NULL ORDER BY ordered_at"):
            self._carry_out(undo)
        return Outcome()

    def _carry_out(self, undo: UndoRow) -> None:
        store = self.context.store
        plan = Plan(store, undo.import_id)
        self._settle(LABELS)
        found = plan.write()
        if undo.effect is None:
            arrived = dict(zip(("first_arrival", "last_arrival"), found.arrived, strict=False))
            store.insert([undo := undo.model_copy(update={"effect": found.effect, **arrived})])
        plan.delete()
        # A step or a labeler may have made a row meanwhile, from one that was still there.
        self._settle(LABELS)
        plan.delete()
        for forget in store.barrier.listeners:
            forget()
        self._rebuild(undo, plan)
        if strays := announcements(undo.undo_id, plan.delete_strays()):
            self._publish(strays, REDACTED)
        if undo.effect and plan.keys("alert"):
            effect = undo.effect.model_copy(update={"alerts": plan.ended_alerts()})
            store.insert([undo := undo.model_copy(update={"effect": effect})])
        plan.forget()
        store.insert([undo.model_copy(update={"finished_at": self.context.now()})])

    def _rebuild(self, undo: UndoRow, plan: Plan) -> None:
        """Has the other steps work out again what they made of the rows that are left."""
        again = [FragmentStored(trace_key=key) for key in plan.keys("remade", "trimmed")]
        self._publish([*again, *announcements(undo.undo_id, plan.made())], REDACTED)
        removed = ImportRemoved(
            undo_id=undo.undo_id,
            arrived=undo.first_arrival and undo.last_arrival and (undo.first_arrival, undo.last_arrival),
            shrunk_frames=tuple(plan.keys("frame") - plan.keys("emptied")),
            rerated_frames=tuple(plan.keys("rerated")),
        )
        closed = [ImportClosed(closed_at=self.context.now())] if plan.keys("remade") else []
        self._publish([removed, *closed], LABELS)

    def _publish(self, events: list[Event], through: Topic) -> None:
        self.context.pipeline.commit(self.name, Outcome(events=events))
        self._settle(through)

    def _settle(self, through: Topic) -> None:
        """Only for steps before this one, none of which waits for it."""
        if not self.context.pipeline.settle(_SETTLE_SECONDS, through):
            raise Unavailable("The undo is waiting for earlier steps to catch up.")
