"""Giving requests their topics: as they are assembled, and afterwards if their topic was not yet known."""

from collections.abc import Callable

from casemill.platform.db.times import MOMENT
from casemill.platform.stage import Context
from casemill.traffic.assembly.public import set_topics
from casemill.traffic.topics.asked import asked
from casemill.traffic.topics.classifier import Classifier
from casemill.traffic.topics.questions import asked_in
from casemill.traffic.topics.tables import ClassifierRow, UpdateRow
from casemill_contracts.chat import Conversation

_PAGE = 100_000


class _Loaded:
    def __init__(self, context: Context) -> None:
        self._store = context.store
        self._loaded: tuple[str | None, Classifier | None] = None, None

    def classifier(self) -> Classifier | None:
        """Another process may have stored a newer one."""
        at = self._store.scalar("SELECT at FROM topic_sorters")
        if at != self._loaded[0]:
            row = self._store.first(ClassifierRow, "1")
            self._loaded = at, Classifier.unpacked(row.vector) if row else None
        return self._loaded[1]


def topic_giver(context: Context) -> Callable[[Conversation], str]:
    """For one batch of conversations."""
    classifier = context.shared(_Loaded).classifier() if context.settings.topics.enabled else None
    if classifier is None:
        return lambda _: ""
    return lambda chat: classifier.topic_of(asked(chat.user_turns))


def assign_next_page(context: Context, update: UpdateRow) -> UpdateRow:
    """A request that has a topic keeps it, unless it belongs to one that the update has found."""
    store, classifier = context.store, context.shared(_Loaded).classifier()
    scope = (
        f"arrived_at > {{since:{MOMENT}}} AND trace_key > {{after:String}} AND unreplayable != 'no_content'"
    )
    scope += "" if update.gained else " AND topic_id = ''"
    parameters = {"since": update.since, "after": update.after_key}
    sql = f"SELECT trace_key, topic_id, toUnixTimestamp64Second(started_at) AS started FROM requests WHERE {scope}"
    page = {
        row["trace_key"]: row for row in store.query(f"{sql} ORDER BY trace_key LIMIT {_PAGE}", **parameters)
    }
    if page and classifier:
        moved = []
        for each in asked_in(
            store, f"{scope} AND trace_key <= {{last:String}}", last=max(page), **parameters
        ):
            topic, row = classifier.topic_of(each.text), page.get(each.trace_key)
            if row and topic not in ("", row["topic_id"]) and (not row["topic_id"] or topic in update.gained):
                moved.append((row["started"], each.trace_key, topic))
        set_topics(store, moved)
    update = update.model_copy(update={"after_key": max(page) if len(page) == _PAGE else None})
    store.insert([update])
    return update
