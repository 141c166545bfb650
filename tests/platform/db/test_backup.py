"""The procedures of docs/operations.md#backup-and-restore."""

import asyncio
import secrets
import shutil

import httpx2 as httpx
from aiokafka import AIOKafkaConsumer, TopicPartition

from casemill.platform.runtime.records import group_name
from casemill.platform.settings.settings import Settings
from tests.support.clickhouse import ALL_ON_OLDEST
from tests.support.harness import run_cli, running


def send(casemill, request_id):
    message = {"role": "user", "content": "Write to ada@example.org"}
    casemill.api.post("/v1/requests", {"request_id": request_id, "messages": [message]})
    casemill.settle()


def texts(casemill, *request_ids):
    assert casemill.cli("samples", "add", *request_ids).code == 0
    casemill.settle()
    return [row["messages"][0]["content"] for row in casemill.api.rows("/v1/samples")]


def test_a_copy_of_the_data_folder_works_elsewhere_and_only_with_its_key(settings, tmp_path):
    with running(settings) as casemill:
        send(casemill, "before")
        token = casemill.token_for("ada", "viewer")
    restored = shutil.copytree(settings.data_dir, tmp_path / "restored", symlinks=True)
    shutil.rmtree(settings.data_dir)

    (restored / "redaction.key").rename(tmp_path / "key")
    doctor = run_cli("doctor", env={"CASEMILL_DATA_DIR": str(restored)})
    assert (doctor.code, "redaction key is missing" in doctor.out) == (1, True)

    with running(Settings(data_dir=restored, key_file=tmp_path / "key")) as casemill:
        send(casemill, "after")
        old, new = texts(casemill, "before", "after")
        assert old == new
        assert "ada@" not in old
        assert casemill.client(token).get("/v1/requests").is_success


async def rewind(kafka, step, milliseconds):
    """What `kafka-consumer-groups.sh --reset-offsets --to-datetime` does to one group."""
    group = group_name(kafka.prefix, step.name)
    async with AIOKafkaConsumer(
        bootstrap_servers=kafka.brokers, group_id=group, enable_auto_commit=False
    ) as consumer:
        partitions = [
            TopicPartition(kafka.prefix + topic.name, number)
            for topic in step.consumes
            for number in range(kafka.partitions if topic.partitioned else 1)
        ]
        consumer.assign(partitions)
        found = await consumer.offsets_for_times(dict.fromkeys(partitions, milliseconds))
        if offsets := {partition: first.offset for partition, first in found.items() if first}:
            await consumer.commit(offsets)


def test_a_restored_server_catches_up_from_kafka(tmp_path, clickhouse, kafka):
    def sql(statement):
        httpx.post(clickhouse.url, content=statement, trust_env=False, timeout=120).raise_for_status()

    shared = {"key": secrets.token_hex(32), "kafka": kafka, "clickhouse": {"url": clickhouse.url}}
    with running(Settings(data_dir=tmp_path / "lost", **shared)) as casemill:
        send(casemill, "before")
        began = int(casemill.clock().timestamp() * 1000)
        sql("BACKUP DATABASE casemill TO File('nightly')")
        send(casemill, "since")
        steps = [step for step in casemill.application.steps if step.consumes]

    # In chDB 3, a DROP with SYNC never returns.
    sql("RENAME DATABASE casemill TO lost" if ALL_ON_OLDEST else "DROP DATABASE casemill SYNC")
    sql("RESTORE DATABASE casemill FROM File('nightly')")
    for step in steps:
        asyncio.run(rewind(kafka, step, began))

    with running(Settings(data_dir=tmp_path / "new", **shared)) as casemill:
        casemill.settle()
        assert sorted(row["request_id"] for row in casemill.api.rows("/v1/requests")) == ["before", "since"]
        old, new = texts(casemill, "before", "since")
        assert old == new
