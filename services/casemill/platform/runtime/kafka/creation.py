"""Creating the topics that are missing. Others are left as they are, so several processes may do it at once."""

import asyncio
from collections.abc import Mapping
from datetime import timedelta

from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.errors import (
    ClusterAuthorizationFailedError,
    InvalidReplicationFactorError,
    TopicAlreadyExistsError,
    for_code,
)

from casemill.lib.errors import BadInput, Unavailable
from casemill.platform.runtime.kafka.admin import Admin, reason
from casemill.platform.settings.kafka import REPLICAS, KafkaSettings, min_in_sync
from casemill_contracts.topics import TOPICS, Topic

_OWN_REPLICATION = ("offsets.topic.replication.factor", "default.replication.factor")


async def create_topics(admin: Admin, settings: KafkaSettings) -> None:
    wanted = {settings.prefix + topic.name: topic for topic in TOPICS}
    existing = set(await admin.list_topics())
    if missing := {name: topic for name, topic in wanted.items() if name not in existing}:
        await _create(admin, settings, missing, settings.replication or REPLICAS)
    while not wanted.keys() <= set(await admin.list_topics()):
        await asyncio.sleep(0.05)


async def _create(admin: Admin, settings: KafkaSettings, topics: Mapping[str, Topic], replicas: int) -> None:
    """Brokers are not counted, since one that is down is not listed. The controller knows it, and gives it replicas."""
    reply = await admin.create_topics(
        [_new(name, topic, replicas, settings) for name, topic in topics.items()]
    )
    for name, code, *message in reply.topic_errors:
        if code in (0, TopicAlreadyExistsError.errno):
            continue
        error = for_code(code)(*filter(None, message))
        refusal = f"Kafka refused to create the topic {name} ({reason(error)})."
        if isinstance(error, InvalidReplicationFactorError):
            if not settings.replication and replicas > await _fewest_replicas(admin):
                return await _create(admin, settings, topics, replicas - 1)
            change = (
                f"lower kafka.replication from {replicas}"
                if settings.replication
                else "set kafka.replication"
            )
            raise Unavailable(f"{refusal} Start the other brokers, or {change}.")
        if error.retriable:
            raise Unavailable(refusal)
        raise BadInput(
            f"{refusal} Change kafka.max_message_bytes, kafka.partitions or kafka.replication to suit, "
            "or create the topics yourself."
        )
    return None


async def _fewest_replicas(admin: Admin) -> int:
    """What the cluster keeps of its own topics. That tells a small cluster from one that has yet to come up whole."""
    broker = str((await admin.describe_cluster())["brokers"][0]["node_id"])
    try:
        configs = await admin.configs(ConfigResourceType.BROKER, [broker], _OWN_REPLICATION)
    except ClusterAuthorizationFailedError:
        return REPLICAS
    return max(map(int, configs[broker].values()), default=REPLICAS)


def _new(name: str, topic: Topic, replicas: int, settings: KafkaSettings) -> NewTopic:
    retention = topic.retention // timedelta(milliseconds=1)
    configs = {
        "retention.ms": retention,
        "segment.ms": retention
        // 24,  # only closed segments expire, and by default one stays open for a week
        "max.message.bytes": settings.max_message_bytes,
        "min.insync.replicas": min_in_sync(replicas),
    }
    partitions = settings.partitions if topic.partitioned else 1
    return NewTopic(
        name, partitions, replicas, topic_configs={key: str(each) for key, each in configs.items()}
    )
