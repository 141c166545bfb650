"""What only a real broker can show."""

from datetime import timedelta

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete
from aiokafka.errors import ClusterAuthorizationFailedError

from casemill.lib.errors import Unavailable
from casemill.platform.settings.clickhouse import ClickHouseSettings
from casemill.platform.settings.settings import Settings
from casemill.platform.tables.data_quality import DataFault
from casemill_contracts.events.traffic import FragmentStored
from casemill_contracts.topics import RAW, REDACTED
from tests.support.clickhouse import Front
from tests.support.harness import running
from tests.support.kafka import administer, configure, produce
from tests.support.relay import arrived, relay, send
from tests.support.tools import wait_until


@pytest.fixture
def settings(tmp_path, kafka):
    return Settings(data_dir=tmp_path / "data", kafka=kafka)


@pytest.fixture(autouse=True)
def script():
    with relay() as script:
        yield script


def stored(key):
    return FragmentStored(trace_key=key).model_dump_json().encode()


def test_bad_headers_and_undecodable_records_cost_only_themselves(casemill, kafka):
    odd = [("traceparent", b"\xff\xfe"), ("empty", None)]
    produce(kafka, REDACTED, [stored("a"), b"\x00 private", b"", stored("b")], headers=odd)
    casemill.api.settle()
    assert arrived(casemill) == ["a", "b"]
    assert [row["reason"] for row in casemill.cli("dead-letters", "list", "--json").rows] == [
        "undecodable"
    ] * 2
    assert "private" not in casemill.everything_stored()
    assert casemill.application.transport.topic_states()[RAW].retention == timedelta(hours=24)


def test_records_that_expired_unread_are_recorded_as_a_loss(settings, kafka):
    with running(settings):
        pass
    produce(kafka, REDACTED, [stored(key) for key in "abc"])

    expired = {TopicPartition(kafka.prefix + REDACTED.name, 0): RecordsToDelete(2)}
    administer(kafka, lambda admin: admin.delete_records(expired))
    with running(settings) as casemill:
        casemill.settle()
        assert arrived(casemill) == ["c"]
        assert [row.count for row in casemill.store.where(DataFault, "kind = 'lost'")] == [2]


def test_workers_share_partitions_and_only_one_of_them_ticks_over_tls(
    tmp_path, broker, kafka, certificate, script
):
    clickhouse = Front(tmp_path / "clickhouse", certificate)
    clickhouse.start()
    secure = {"brokers": broker.secure_address, "ca_file": certificate.public, "username": "casemill"}
    settings = Settings(
        data_dir=tmp_path / "data",
        kafka=kafka.model_dump() | secure | {"password": broker.password},
        clickhouse=ClickHouseSettings(url=clickhouse.url, ca_file=certificate.public),
    )
    keys = sorted(map(str, range(60)))

    def handled(casemill):
        return casemill.context.metrics.get_sample_value("casemill_step_events_total", {"step": "second"})

    def both_work():
        send(one, *keys)
        one.settle()
        return handled(one) and handled(other)

    try:
        with running(settings, serving=True) as one, running(settings, serving=True) as other:
            wait_until(both_work, "a rebalance")
            script.ticks.clear()
            wait_until(lambda: len(script.ticks) > 30, "some ticks")
            assert len({step for step, _ in script.ticks}) == 1
            assert arrived(one) == keys
            assert (
                sorted(row.subject for row in one.store.stream(DataFault, "SELECT * FROM data_faults"))
                == keys
            )
        wrong = settings.kafka.model_dump() | {"password": "wrong"}
        with (
            pytest.raises(Unavailable, match="SASL"),
            running(Settings(**settings.model_dump() | {"kafka": wrong})),
        ):
            pass
    finally:
        clickhouse.kill()


def test_doctor_says_how_to_fix_a_raw_topic_that_keeps_text_too_long(casemill, kafka):
    assert casemill.cli("doctor").code == 0
    configure(kafka, RAW, {"retention.ms": "-1", "cleanup.policy": "compact"})
    wait_until(lambda: casemill.cli("doctor").code == 1, "the broker to take the change")
    remedies = [row["remedy"] for row in casemill.cli("doctor", "--json").rows if row["remedy"]]
    for config in ("retention.ms=86400000", "cleanup.policy=delete", "max.message.bytes=8388608"):
        assert (
            f"kafka-configs.sh --alter --topic {kafka.prefix}casemill.raw --add-config {config}" in remedies
        )


def test_progress_outlives_a_broker_that_is_still_loading_its_groups(settings, script, monkeypatch):
    asked = []

    async def loading(*_, **__):
        asked.append(1)
        return {}

    with running(settings, serving=True) as casemill:
        send(casemill, "a")
        with monkeypatch.context() as patched:
            patched.setattr(AIOKafkaAdminClient, "list_consumer_group_offsets", loading)
            wait_until(lambda: asked, "a look at the offsets")
            assert casemill.http.post("/v1/settle").status_code == 503
        back = casemill.clock()
        wait_until(lambda: any((tick.settled_until or back) > back for _, tick in script.ticks), "progress")


@pytest.mark.trial
def test_replication_is_not_lowered_on_a_cluster_that_will_not_tell_its_own(settings, monkeypatch):
    async def forbidden(*_):
        raise ClusterAuthorizationFailedError

    monkeypatch.setattr(AIOKafkaAdminClient, "describe_configs", forbidden)
    with pytest.raises(Unavailable, match=r"factor of 3 .* set kafka\.replication"), running(settings):
        pass


def test_more_replicas_than_brokers_are_refused_with_the_setting_to_lower(settings):
    kafka = settings.kafka.model_copy(update={"replication": 3})
    with (
        pytest.raises(Unavailable, match=r"lower kafka\.replication from 3"),
        running(settings.model_copy(update={"kafka": kafka})),
    ):
        pass
