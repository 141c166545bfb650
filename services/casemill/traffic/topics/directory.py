"""The topics as people know them: by name, and with their merges."""

from collections import defaultdict
from datetime import datetime, timedelta

from casemill.lib.errors import BadInput, NotFound
from casemill.platform.stage import Context
from casemill.traffic.assembly.public import KnownTopic, topics_called
from casemill.traffic.topics.tables import described, latest_decisions
from casemill_contracts.api.topics import TopicFacts

NEW_FOR = timedelta(days=7)


class Directory:
    def __init__(self, context: Context) -> None:
        self._context, rows = context, described(context.store)
        if context.tenants:  # the words may be those of other tenants' users
            rows = [row | {"title": "", "words": (), "by_model": False} for row in rows]
        self.decisions = latest_decisions(context.store) if rows else {}
        self._into = {row["topic_id"]: row["topic_id"] for row in rows}
        self._into |= {
            key: each.into_id
            for key, each in self.decisions.items()
            if {key, each.into_id} <= self._into.keys()
        }
        merged = defaultdict(list)
        for key in self._into:
            merged[self.standing_for(key)].append(key)
        self.topics: dict[str, TopicFacts] = {}
        """Those that were merged into others too."""
        for row in rows:
            key, decided = row["topic_id"], self.decisions.get(row["topic_id"])
            given = decided.title if decided else ""
            found_at = datetime.fromisoformat(row["found_at"])
            self.topics[key] = TopicFacts(
                topic_id=key,
                name=given or row["title"] or f"Topic {row['number']}",
                named_by="person" if given else "model" if row["by_model"] else "words",
                words=row["words"],
                found_at=found_at,
                is_new=row["emerged"] and context.now() - found_at < NEW_FOR,
                merged=tuple(each for each in merged[key] if each != key),
                version=decided.version if decided else 0,
            )

    def find(self, typed: str) -> TopicFacts:
        found = [self.topics[key] for key in topics_called(self._context, typed) if key in self.topics]
        if len(found) > 1:
            raise BadInput("Several topics have that name. Give the id of one.")
        if not found:
            raise NotFound("There is no such topic. `casemill topics` lists them.")
        return found[0]

    def standing_for(self, topic_id: str) -> str:
        """The topic that has its requests: itself, unless it was merged."""
        while (into := self._into.get(topic_id, topic_id)) != topic_id:
            topic_id = into
        return topic_id


def known_topics(context: Context) -> dict[str, KnownTopic]:
    directory = context.once(Directory)
    standing = {key: directory.topics[directory.standing_for(key)] for key in directory.topics}
    return {
        key: KnownTopic(topic.topic_id, topic.name, directory.topics[key].name)
        for key, topic in standing.items()
    }
