"""The procedures of docs/guides/deploy.md#back-up."""

import asyncio
import os
import secrets
import shutil
import subprocess
from datetime import datetime
from pathlib import Path

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition

from casemill.platform.runtime.records import group_name
from casemill.platform.settings.settings import Settings
from tests.support import docker
from tests.support.deployment import ROOT, compose
from tests.support.harness import run_cli, running


def send(casemill, request_id):
    message = {"role": "user", "content": "Write to ada@example.org about the zorblax"}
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


@pytest.mark.trial
def test_the_scripts_back_up_every_night_and_restore_without_undoing_an_erasure(tmp_path, clickhouse, kafka):
    key = secrets.token_hex(32)
    shared = {"key": key, "kafka": kafka, "clickhouse": {"url": clickhouse.url}}
    env, calls = docker.install(tmp_path / "bin", clickhouse.url, tmp_path / "clickhouse")
    env |= {
        "CASEMILL_KEY": key,
        "CASEMILL_CLICKHOUSE_URL": clickhouse.url,
        "CASEMILL_DATA_DIR": str(tmp_path / "cli"),
    }
    env |= {"CASEMILL_KAFKA_BROKERS": kafka.brokers, "CASEMILL_KAFKA_PREFIX": kafka.prefix}

    def script(name, argument):
        return subprocess.run(
            [ROOT / "deploy" / name, argument], env=os.environ | env, capture_output=True, text=True
        )

    with running(Settings(data_dir=tmp_path / "lost", **shared)) as casemill:
        first_night = script("backup.sh", tmp_path)
        token = casemill.token_for("ada", "viewer")
        send(casemill, "before")
        send(casemill, "erased")
        second_night = script("backup.sh", tmp_path)
        assert (first_night.returncode, second_night.returncode) == (0, 0), second_night.stderr
        send(casemill, "since")
        assert casemill.cli("erase", "--request", "erased", "--yes").code == 0
        assert casemill.cli("token", "revoke", "ada").code == 0
        [leak] = casemill.cli("leaks", "flag", "before", "--words", "zorblax", "--json").rows
        assert casemill.cli("leaks", "confirm", leak["leak_id"], "--yes", "--anyway").code == 0

        (cut := Path(first_night.stdout.strip())).write_bytes(cut.read_bytes()[:5000])
        assert script("restore.sh", cut).returncode != 0
        assert not [call for call in calls() if call[1] == "stop"]
        assert len(list(casemill.api.rows("/v1/requests"))) == 2
        steps = [step for step in casemill.application.stages if step.consumes]

    restored = script("restore.sh", second_night.stdout.strip())
    assert (restored.returncode, restored.stderr) == (0, "")
    assert not list((tmp_path / "clickhouse/backups").iterdir())
    [stopped] = (call[2:] for call in calls() if call[1] == "stop")
    services = compose("--profile", "failover")["services"]
    assert set(stopped) == {name for name, each in services.items() if "service" in (each["command"] or ())}
    [since] = (call[call.index("--to-datetime") + 1] for call in calls() if "--to-datetime" in call)
    for step in steps:
        asyncio.run(rewind(kafka, step, int(datetime.fromisoformat(f"{since}Z").timestamp() * 1000)))

    with running(Settings(data_dir=tmp_path / "new", **shared)) as casemill:
        casemill.tick()
        assert sorted(row["request_id"] for row in casemill.api.rows("/v1/requests")) == ["before", "since"]
        old, new = texts(casemill, "before", "since")
        assert old == new
        assert "zorblax" not in casemill.everything_stored()
        assert casemill.client(token).get("/v1/requests").status_code == 401
