"""The stage: keeps topics up to date on the clock, when an import ends, and when someone asks."""

from collections.abc import Sequence
from datetime import timedelta

from casemill.platform.db.mutations import delete_keys
from casemill.platform.stage import Outcome, Stage, Tick
from casemill.traffic.topics.assigning import assign_next_page
from casemill.traffic.topics.finding import is_due, search
from casemill.traffic.topics.namer import Namer
from casemill.traffic.topics.tables import ClassifierRow, ProblemRow, UpdateRow, last_update
from casemill_contracts.events.traffic import ImportRemoved, TopicsWanted
from casemill_contracts.topics import IMPORTS, TOPIC_ORDERS

_RETRY_AFTER = timedelta(minutes=30)


class TopicStage(Stage):
    name = "topics"
    consumes = (TOPIC_ORDERS, IMPORTS)
    tick_seconds = 60.0

    def handle(self, events: Sequence[object]) -> Outcome:
        if any(isinstance(event, ImportRemoved) for event in events):
            self._forget_unused()
        if self.context.settings.topics.enabled and any(isinstance(event, TopicsWanted) for event in events):
            while self._step(asked=True):
                pass
        return Outcome()

    def tick(self, tick: Tick) -> Outcome:
        return Outcome(more=self.context.settings.topics.enabled and self._step(asked=False))

    def _step(self, *, asked: bool) -> bool:
        """Returns whether work remains. A step takes seconds, so that a server can stop between two."""
        context = self.context
        last = last_update(context.store)
        if last and last.after_key is not None:
            assign_next_page(context, last)
            return True
        if (asked or not self._tried_lately(last)) and is_due(context, last, asked=asked):
            self._forget_unused(relearn=False)
            if search(context, last_update(context.store)):
                return True
        if last and not asked:
            context.shared(Namer).start(asked_for=False)
        return False

    def close(self) -> None:
        self.context.shared(Namer).stop()

    def _tried_lately(self, last: UpdateRow | None) -> bool:
        """And in vain."""
        tried = self.context.store.first(ProblemRow, "name = 'search'")
        return bool(
            tried and (not last or tried.at > last.at) and self.context.now() - tried.at < _RETRY_AFTER
        )

    def _forget_unused(self, *, relearn: bool = True) -> None:
        """Once its requests are undone, erased or expired, a topic goes, unless people have decided on it."""
        store = self.context.store
        unused = store.query(
            """SELECT topic_id FROM topics WHERE topic_id NOT IN (SELECT DISTINCT topic_id FROM requests)
            AND topic_id NOT IN (SELECT arrayJoin([topic_id, into_id]) FROM topic_decisions)
            AND found_at <= (SELECT max(at) FROM topic_updates)"""
        )
        if not unused:
            return
        if relearn:  # the classifier still gives those topics, and holds their words
            delete_keys(store, ClassifierRow.table.name, "name", ["current"])
        delete_keys(store, "topics", "topic_id", (row["topic_id"] for row in unused))
        if relearn and self.context.settings.topics.enabled and not search(self.context, last_update(store)):
            delete_keys(store, UpdateRow.table.name, "name", ["last"])
            delete_keys(store, ProblemRow.table.name, "name", ["search", "naming"])
