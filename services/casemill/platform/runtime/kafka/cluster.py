"""The cluster as a whole: connecting, sending, describing topics, and reading how far each group has come."""

import asyncio
import ssl
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.errors import GroupLoadInProgressError, KafkaError, OffsetOutOfRangeError, for_code
from faststream.kafka.security import parse_security
from faststream.security import BaseSecurity, SASLPlaintext, SASLScram256, SASLScram512

from casemill.lib.errors import BadInput, Unavailable
from casemill.platform.runtime.kafka.admin import Admin, reason
from casemill.platform.runtime.kafka.creation import create_topics
from casemill.platform.runtime.kafka.sizes import MAX_BATCH_BYTES, MAX_RECORD_BYTES
from casemill.platform.settings.kafka import KafkaSettings
from casemill.platform.stage import TopicState
from casemill_contracts.topics import Topic

REQUEST_TIMEOUT_MS = 10_000

_CONFIGS = (
    "retention.ms",
    "cleanup.policy",
    "max.message.bytes",
    "min.insync.replicas",
    "unclean.leader.election.enable",
)
_SASL = {"PLAIN": SASLPlaintext, "SCRAM-SHA-256": SASLScram256, "SCRAM-SHA-512": SASLScram512}

Offsets = dict[TopicPartition, int]


def security(settings: KafkaSettings) -> BaseSecurity:
    try:
        tls = (
            ssl.create_default_context(cafile=settings.ca_file) if settings.tls or settings.ca_file else None
        )
    except OSError as error:
        raise BadInput(f"Cannot read kafka.ca_file, {settings.ca_file}: {error.strerror}.") from None
    if settings.username is None:
        return BaseSecurity(ssl_context=tls)
    return _SASL[settings.sasl_mechanism](
        settings.username, settings.password.get_secret_value(), ssl_context=tls
    )


def _connection(settings: KafkaSettings) -> dict[str, Any]:
    return {
        "bootstrap_servers": settings.brokers,
        "request_timeout_ms": REQUEST_TIMEOUT_MS,
        **parse_security(security(settings)),
    }


def unreachable(settings: KafkaSettings, error: Exception) -> Unavailable:
    return Unavailable(
        f"Kafka at {settings.brokers} failed ({reason(error)}). Check that it runs, and the TLS and SASL settings."
    )


async def topic_names(settings: KafkaSettings) -> set[str]:
    """Unlike starting a `Cluster`, it creates none."""
    admin = Admin(**_connection(settings))
    try:
        await admin.start()
        return set(await admin.list_topics())
    except (KafkaError, OSError) as error:
        raise unreachable(settings, error) from error
    finally:
        await admin.close()


class Cluster:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        connection = _connection(settings)
        self._admin = Admin(**connection)
        self._reader = AIOKafkaConsumer(
            **connection, auto_offset_reset="none", max_partition_fetch_bytes=1, fetch_max_wait_ms=50
        )
        self._reading = asyncio.Lock()
        # Not FastStream's, which takes twice as long over each record.
        # Idempotence stays off: it hangs while the broker is down, and our repeats are harmless.
        self._producer = AIOKafkaProducer(
            **connection,
            client_id="casemill",
            acks="all",
            compression_type="zstd",
            linger_ms=2,
            max_batch_size=MAX_BATCH_BYTES,
            max_request_size=MAX_RECORD_BYTES,
        )

    async def start(self) -> None:
        await self._admin.start()
        await create_topics(self._admin, self._settings)
        await self._reader.start()
        await self._producer.start()

    async def send(self, messages: Sequence[tuple[str, bytes | None, bytes, str]]) -> None:
        """Each is a topic's name, a key, a value and a traceparent. They are durable on return."""
        acknowledgements = [
            await self._producer.send(topic, value, key, headers=[("traceparent", parent.encode())])
            for topic, key, value, parent in messages
        ]
        await asyncio.gather(*acknowledgements)

    async def stop(self) -> None:
        await self._reader.stop()
        await self._admin.close()
        await self._producer.stop()

    def name(self, topic: Topic) -> str:
        return self._settings.prefix + topic.name

    async def ping(self) -> None:
        await self._admin.describe_topics([])

    async def states(self, topics: Sequence[Topic]) -> dict[Topic, TopicState]:
        names = [self.name(topic) for topic in topics]
        partitions = await self._partitions(names)
        configs = await self._admin.configs(ConfigResourceType.TOPIC, names, _CONFIGS)
        brokers = len((await self._admin.describe_cluster())["brokers"])
        states = {}
        for topic, name in zip(topics, names, strict=True):
            config = configs[name]
            retention = int(config["retention.ms"])
            states[topic] = TopicState(
                retention=timedelta(milliseconds=retention) if retention >= 0 else None,
                compacted="compact" in config.get("cleanup.policy", ""),
                max_message_bytes=int(config.get("max.message.bytes", self._settings.max_message_bytes)),
                replicas=min(len(each["replicas"]) for each in partitions[name]),
                in_sync=min(len(each["isr"]) if each["leader"] >= 0 else 0 for each in partitions[name]),
                min_in_sync=int(config.get("min.insync.replicas", 1)),
                unclean_election=config.get("unclean.leader.election.enable") == "true",
                brokers=brokers,
            )
        return states

    async def _partitions(self, names: list[str]) -> dict[str, list[dict[str, Any]]]:
        topics = await self._admin.describe_topics(names)
        for each in topics:
            if each["error_code"]:  # it then lists no partitions, which would look like nothing to read
                raise for_code(each["error_code"])(each["topic"])
        return {each["topic"]: each["partitions"] for each in topics}

    async def ends(self, topic: Topic) -> Offsets:
        name = self.name(topic)
        partitions = [
            TopicPartition(name, each["partition"]) for each in (await self._partitions([name]))[name]
        ]
        return dict(await self._reader.end_offsets(partitions))

    async def unread_from(self, group: str, ends: Offsets) -> Offsets:
        """For each partition in which a group has not reached `ends`, the first record that it has yet to read."""
        written = [partition for partition, end in ends.items() if end]
        if not written:
            return {}
        committed = await self._admin.list_consumer_group_offsets(group, partitions=written)
        if not committed:  # the client drops the error of a broker that is still loading its groups
            raise GroupLoadInProgressError
        behind = [partition for partition in written if committed[partition].offset < ends[partition]]
        beginnings = await self._reader.beginning_offsets(behind) if behind else {}
        first = {
            partition: max(committed[partition].offset, start) for partition, start in beginnings.items()
        }
        return {partition: offset for partition, offset in first.items() if offset < ends[partition]}

    async def read(self, partition: TopicPartition, offset: int) -> "ConsumerRecord[bytes, bytes] | None":
        """The record at an offset, or None if it has expired."""
        async with self._reading:
            self._reader.assign([partition])
            self._reader.seek(partition, offset)
            try:
                return await self._reader.getone(partition)
            except OffsetOutOfRangeError:
                return None
            finally:
                self._reader.pause(partition)

    async def published_at(self, partition: TopicPartition, offset: int) -> datetime | None:
        record = await self.read(partition, offset)
        return record and datetime.fromtimestamp(record.timestamp / 1000, UTC)
