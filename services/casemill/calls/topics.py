"""Topics: listing, renaming and merging them."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.topics import (
    Merging,
    Renaming,
    TopicFacts,
    TopicList,
    TopicName,
    TopicQuery,
    TopicsUpdating,
)


class TopicCalls(Calls):
    def list(self, query: TopicQuery | None = None) -> TopicList:
        return self._one(TopicList, "GET /v1/topics", query=query)

    def names(self) -> Rows[TopicName]:
        return self._rows(TopicName, "GET /v1/topics/names")

    def update(self) -> TopicsUpdating:
        return self._one(TopicsUpdating, "POST /v1/topics/update")

    def rename(self, key: str, renaming: Renaming) -> TopicFacts:
        return self._one(TopicFacts, "POST /v1/topics/{}/name", key, body=renaming)

    def merge(self, key: str, merging: Merging) -> TopicFacts:
        return self._one(TopicFacts, "POST /v1/topics/{}/merge", key, body=merging)
