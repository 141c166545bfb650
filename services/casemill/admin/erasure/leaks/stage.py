"""Searches all stored text for flagged words, and removes confirmed ones. A flag's state says what is left to do."""

import time
from collections.abc import Sequence
from datetime import timedelta

from casemill.admin.erasure.failures import left_for_later
from casemill.admin.erasure.leaks.holds import Reached, announcements, withhold, words_of
from casemill.admin.erasure.leaks.reach import with_text
from casemill.admin.erasure.leaks.removal import sweep
from casemill.platform.db.tombstones import REFRESH_SECONDS
from casemill.platform.stage import Outcome, Stage, Tick
from casemill.review.labeling.public import outdate_copies
from casemill.traffic.redaction.public import FlaggedWords, Hold, LeakRow
from casemill_contracts.events.erasures import LeakChanged
from casemill_contracts.topics import LEAKS

_AGAIN_AFTER = timedelta(minutes=10)
"""By then a process that had read text before the removal has written whatever it made of that."""
_MOST_SWEEPS = 3


class LeakRemover(Stage):
    name = "erasure.leaks"
    consumes = (LEAKS,)
    tick_seconds = 60

    def handle(self, events: Sequence[LeakChanged]) -> Outcome:
        for leak in self.context.store.among(LeakRow, "leak_id", (event.leak_id for event in events)):
            self._advance(leak)
        return Outcome()

    def tick(self, tick: Tick) -> Outcome:
        for leak in self.context.store.where(LeakRow, "NOT swept_again ORDER BY flagged_at"):
            with left_for_later(f"Flag {leak.leak_id}"):
                self._advance(leak)
        return Outcome()

    def _advance(self, leak: LeakRow) -> None:
        context = self.context
        if leak.state == "flagged" and leak.searched is None:
            leak = self._searched(leak)
        elif leak.state == "confirmed":
            leak = leak.moved(state="removed", rows=leak.rows | self._remove(leak), removed_at=context.now())
        elif leak.state == "removed" and not leak.swept_again and self._is_due_again(leak):
            leak = leak.moved(rows=self._remove(leak) | leak.rows, swept_again=True)
        else:
            return
        context.store.insert([leak])
        context.shared(FlaggedWords).refresh()
        context.pipeline.commit(self.name, Outcome(events=announcements(context.store, leak.leak_id)))

    def _is_due_again(self, leak: LeakRow) -> bool:
        return leak.removed_at is not None and self.context.now() - leak.removed_at > _AGAIN_AFTER

    def _wait_for_other_processes(self) -> None:
        if self.context.settings.kafka.brokers:
            time.sleep(REFRESH_SECONDS)

    def _searched(self, leak: LeakRow) -> LeakRow:
        store = self.context.store
        self._wait_for_other_processes()
        reached = withhold(self.context, leak, with_text(store))
        with_any = "SELECT trace_key FROM conversations UNION ALL SELECT trace_key FROM samples"
        return leak.moved(
            rows=reached.rows, searched=store.scalar(f"SELECT uniqExact(trace_key) FROM ({with_any})")
        )

    def _remove(self, leak: LeakRow) -> dict[str, int]:
        store, words, reached = self.context.store, words_of(self.context, leak), Reached()
        self._wait_for_other_processes()
        # Text that was on its way from one table to the next may have slipped behind a sweep.
        for _ in range(_MOST_SWEEPS):
            if not sweep(self.context, words, reached):
                break
        store.insert(reached.holds(store, leak))
        if leak.state == "confirmed":
            outdate_copies(store, (hold.sample_id for hold in store.among(Hold, "leak_id", [leak.leak_id])))
        return reached.rows
