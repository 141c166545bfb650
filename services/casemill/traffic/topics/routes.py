"""The API for changing topics. Their list joins several services, and so is the console's."""

from fastapi import APIRouter

from casemill.lib.errors import BadInput, Conflict
from casemill.platform.stage import Outcome
from casemill.platform.web.auth import Caller, Curator, Viewer, tenant_aware
from casemill.platform.web.responses import JsonLines
from casemill.traffic.assembly.public import topic_names, topics_called
from casemill.traffic.topics.directory import Directory
from casemill.traffic.topics.namer import Namer
from casemill.traffic.topics.status import TURNED_OFF
from casemill.traffic.topics.tables import DecisionRow
from casemill_contracts.api.topics import (
    Merging,
    Renaming,
    TopicDecision,
    TopicFacts,
    TopicName,
    TopicsUpdating,
)
from casemill_contracts.events.traffic import TopicsWanted
from casemill_contracts.topics import TOPIC_ORDERS

router = APIRouter(prefix="/v1/topics", tags=["traffic"])

_SETTLE_SECONDS = 20.0


@router.get("/names")
@tenant_aware
def list_topic_names(caller: Viewer) -> JsonLines[TopicName]:
    """The name for each id that a request, slice or report may hold."""
    return JsonLines[TopicName](
        TopicName(topic_id=key, name=name) for key, name in topic_names(caller.context).items()
    )


@router.post("/update")
def update_topics(caller: Curator) -> TopicsUpdating:
    """Look for names, and for new topics if 50 sessions have come since the last search. Call again until `done`."""
    if not caller.context.settings.topics.enabled:
        raise Conflict(TURNED_OFF)
    caller.context.pipeline.commit("topics.update", Outcome(events=[TopicsWanted()]))
    if not caller.context.pipeline.settle(_SETTLE_SECONDS, TOPIC_ORDERS):
        return TopicsUpdating(done=False)
    (namer := caller.context.shared(Namer)).start(asked_for=True)
    return TopicsUpdating(done=namer.has_ended(_SETTLE_SECONDS))


@router.post("/{key}/name")
def rename_topic(key: str, renaming: Renaming, caller: Curator) -> TopicFacts:
    """Give a topic a name, which no update changes."""
    name = " ".join(caller.context.redactor.text(renaming.name, deep=True).split())
    with caller.context.lock("topics"):
        directory = Directory(caller.context)
        topic = directory.find(key)
        if set(topics_called(caller.context, name)) - {topic.topic_id}:
            raise Conflict("Another topic has that name. If the two are one, merge them.")
        return _decide(caller, directory, topic, renaming, "topic.rename", title=name)


@router.post("/{key}/merge")
def merge_topic(key: str, merging: Merging, caller: Curator) -> TopicFacts:
    """Count a topic's requests, past and future, under another. Returns the topic that then has them."""
    with caller.context.lock("topics"):
        directory = Directory(caller.context)
        topic = directory.find(key)
        into = directory.standing_for(directory.find(merging.into).topic_id) if merging.into else ""
        if into == topic.topic_id:
            raise BadInput("A topic cannot be merged into itself, or into one that was merged into it.")
        _decide(caller, directory, topic, merging, "topic.merge", into_id=into)
        return Directory(caller.context).topics[into or topic.topic_id]


def _decide(
    caller: Caller, directory: Directory, topic: TopicFacts, seen: TopicDecision, action: str, **changes: str
) -> TopicFacts:
    last = directory.decisions.get(topic.topic_id)
    before = {"title": last.title, "into_id": last.into_id} if last else {"title": "", "into_id": ""}
    if before | changes == before:
        return topic
    if seen.version not in (None, topic.version):
        raise Conflict("Someone has changed this topic since you opened it. Reload it to see how.")
    context = caller.context
    caller.audit(action, [topic.topic_id])
    stamp = {"topic_id": topic.topic_id, "version": topic.version + 1, "by": caller.name, "at": context.now()}
    context.store.insert([DecisionRow.model_validate(before | changes | stamp)])
    return Directory(context).topics[topic.topic_id]
