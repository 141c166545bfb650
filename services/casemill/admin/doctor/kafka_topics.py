"""Whether the topics, as they really are, keep what was acknowledged and outlast the loss of a broker."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import Literal, NamedTuple

from casemill.platform.settings.kafka import REPLICAS, KafkaSettings, min_in_sync
from casemill.platform.stage import Context, TopicState
from casemill_contracts.api.operations import Finding
from casemill_contracts.topics import COLLECTOR_LOGS, COLLECTOR_SPANS, RAW, TOPICS, Topic

_WITH_TEXT = (RAW, COLLECTOR_SPANS, COLLECTOR_LOGS)


class _Problem(NamedTuple):
    check: str
    state: Literal["warn", "fail"]
    detail: str
    config: str = ""
    """The topic's setting that fixes it, if one does."""
    remedy: str = ""


def missing_topics(kafka: KafkaSettings) -> Finding | None:
    """To ask before the application starts, since that would create them, also under a mistyped prefix."""
    from casemill.platform.runtime.kafka.cluster import (
        topic_names,
    )  # slow to import, and unused when embedded

    existing = asyncio.run(topic_names(kafka))
    if not (missing := [name for topic in TOPICS if (name := kafka.prefix + topic.name) not in existing]):
        return None
    prefixes = {name.removesuffix(RAW.name) for name in existing if name.endswith(RAW.name)} - {kafka.prefix}
    others = f" Topics exist with the prefix {', '.join(map(repr, sorted(prefixes)))}." if prefixes else ""
    return Finding(
        check="topics",
        state="fail",
        detail=f"Kafka lacks {len(missing)} of the {len(TOPICS)} topics, such as {missing[0]}",
        remedy=f"Check kafka.prefix and kafka.brokers.{others} "
        "If both are right, start any service, which creates them.",
    )


def kafka_findings(context: Context) -> Iterator[Finding]:
    if not (kafka := context.settings.kafka).brokers:
        yield Finding(check="topics", detail="embedded, so unredacted text is never written")
        return
    states = context.pipeline.topic_states()
    yield Finding(check="topics", detail=f"Kafka is reachable, and has all {len(states)} topics")
    having = defaultdict(list)
    for topic, state in states.items():
        for problem in (*_retention(topic, state), *_replication(state, kafka), *_size(topic, state, kafka)):
            having[problem].append(kafka.prefix + topic.name)
    for problem, names in having.items():
        name, each = (names[0], "") if len(names) == 1 else ("NAME", "For each: ")
        yield Finding(
            check=problem.check,
            state=problem.state,
            detail=f"{problem.detail}: {', '.join(names)}",
            remedy=problem.remedy
            or f"{each}kafka-configs.sh --alter --topic {name} --add-config {problem.config}",
        )
    fewest = min(state.replicas for state in states.values())
    sound = {
        "retention": "every topic keeps its records as long as it should",
        "replication": f"every topic has {fewest} replicas or more, and takes writes with a broker down"
        if fewest > 1
        else "there is one copy of each record, so it is lost if the broker's disk fails",
    }
    for check, detail in sound.items():
        if all(problem.check != check for problem in having):
            yield Finding(check=check, detail=detail)


def _retention(topic: Topic, state: TopicState) -> Iterator[_Problem]:
    kept = timedelta.max if state.retention is None else state.retention
    # Unredacted text must not stay longer than promised; other records must not expire sooner.
    if kept > topic.retention if topic in _WITH_TEXT else kept < topic.retention:
        detail = f"records are kept for {'ever' if state.retention is None else kept}, not {topic.retention}"
        yield _Problem(
            "retention", "fail", detail, f"retention.ms={topic.retention // timedelta(milliseconds=1)}"
        )
    if state.compacted:
        yield _Problem("retention", "fail", "compaction deletes unread records", "cleanup.policy=delete")


def _replication(state: TopicState, kafka: KafkaSettings) -> Iterator[_Problem]:
    replicas, needed, right = state.replicas, state.min_in_sync, min_in_sync(state.replicas)
    fix = f"min.insync.replicas={right}"
    if needed > 1 and needed >= replicas:
        detail = f"min.insync.replicas is {needed} of {replicas}, so writes stop when any broker is down"
        yield _Problem("replication", "fail", detail, fix)
    elif needed < right:
        detail = f"min.insync.replicas is {needed} of {replicas}, so one copy can count as durable"
        yield _Problem("replication", "warn", detail, fix)
    if replicas < (wanted := kafka.replication or min(REPLICAS, state.brokers)):
        detail = f"the replication factor is {replicas}, not {wanted}"
        remedy = "Add replicas with kafka-reassign-partitions.sh."
        yield _Problem("replication", "fail" if replicas == 1 else "warn", detail, remedy=remedy)
    if state.unclean_election and replicas > 1:
        detail = "a replica that lacks acknowledged records may become the leader"
        yield _Problem("replication", "fail", detail, "unclean.leader.election.enable=false")
    remedy = "Start the brokers that are down, or let them catch up."
    if state.in_sync < min(needed, replicas):
        yield _Problem("replication", "fail", "too few replicas are in sync to take writes", remedy=remedy)
    elif state.in_sync < replicas:
        yield _Problem("replication", "warn", "a replica is not in sync", remedy=remedy)


def _size(topic: Topic, state: TopicState, kafka: KafkaSettings) -> Iterator[_Problem]:
    if topic in _WITH_TEXT and state.max_message_bytes < kafka.max_message_bytes:
        detail = (
            f"max.message.bytes is {state.max_message_bytes:,}, so a long conversation fails its whole batch"
        )
        yield _Problem("message size", "warn", detail, f"max.message.bytes={kafka.max_message_bytes}")
