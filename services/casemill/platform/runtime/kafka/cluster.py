"""The cluster as a whole: connecting, creating topics, and reading how far each group has come."""

import asyncio
import ssl
from datetime import UTC, datetime, timedelta
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import GroupLoadInProgressError, OffsetOutOfRangeError, TopicAlreadyExistsError, for_code
from faststream.kafka.security import parse_security
from faststream.security import BaseSecurity, SASLPlaintext, SASLScram256, SASLScram512

from casemill.lib.errors import BadInput
from casemill.platform.settings.kafka import KafkaSettings
from casemill_contracts.topics import TOPICS, Topic

MAX_RECORD_BYTES = 90 * 2**20
"""Above ingest's limit on a request, and below a broker's default limit on one of ours."""
REQUEST_TIMEOUT_MS = 10_000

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


def _milliseconds(duration: timedelta) -> str:
    return str(duration // timedelta(milliseconds=1))


class Cluster:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        connection: dict[str, Any] = {
            "bootstrap_servers": settings.brokers,
            "request_timeout_ms": REQUEST_TIMEOUT_MS,
            **parse_security(security(settings)),
        }
        self._admin = AIOKafkaAdminClient(**connection)
        self._reader = AIOKafkaConsumer(
            **connection, auto_offset_reset="none", max_partition_fetch_bytes=1, fetch_max_wait_ms=50
        )
        self._reading = asyncio.Lock()

    async def start(self) -> None:
        await self._admin.start()
        await self._create_topics()
        await self._reader.start()

    async def stop(self) -> None:
        await self._reader.stop()
        await self._admin.close()

    def name(self, topic: Topic) -> str:
        return self._settings.prefix + topic.name

    async def _create_topics(self) -> None:
        """Topics that exist are left as they are, so several processes may do this at once."""
        existing = set(await self._admin.list_topics())
        replicas = self._settings.replication or min(
            3, len((await self._admin.describe_cluster())["brokers"])
        )
        missing = [
            NewTopic(
                self.name(topic),
                self._settings.partitions if topic.partitioned else 1,
                replicas,
                topic_configs={
                    "retention.ms": _milliseconds(topic.retention),
                    # Only closed segments expire, and by default one stays open for a week.
                    "segment.ms": _milliseconds(topic.retention / 24),
                    "max.message.bytes": str(MAX_RECORD_BYTES),
                    "min.insync.replicas": str(min(2, replicas)),
                },
            )
            for topic in TOPICS
            if self.name(topic) not in existing
        ]
        if missing:
            for _, code, *_ in (await self._admin.create_topics(missing)).topic_errors:
                if code not in (0, TopicAlreadyExistsError.errno):
                    raise for_code(code)
        while not {self.name(topic) for topic in TOPICS} <= set(await self._admin.list_topics()):
            await asyncio.sleep(0.05)

    async def retention(self, topic: Topic) -> timedelta | None:
        """How long the broker really keeps a topic's records; None is for ever."""
        wanted = ConfigResource(ConfigResourceType.TOPIC, self.name(topic), {"retention.ms": None})
        (reply,) = await self._admin.describe_configs([wanted])
        milliseconds = int(reply.resources[0][4][0][1])
        return timedelta(milliseconds=milliseconds) if milliseconds >= 0 else None

    async def ends(self, topic: Topic) -> Offsets:
        (described,) = await self._admin.describe_topics([self.name(topic)])
        if described["error_code"]:  # it then lists no partitions, which would look like nothing to read
            raise for_code(described["error_code"])
        partitions = [TopicPartition(self.name(topic), each["partition"]) for each in described["partitions"]]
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
