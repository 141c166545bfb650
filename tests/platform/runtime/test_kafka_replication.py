"""Three real brokers, of which one is late, and one is killed."""

import secrets
from contextlib import suppress

import pytest

from casemill.lib.errors import Unavailable
from casemill.platform.settings.kafka import KafkaSettings
from casemill.platform.settings.settings import Settings
from casemill_contracts.topics import DRAWS, RAW, REDACTED, TOPICS
from tests.support.harness import running
from tests.support.kafka import Broker, Quorum, administer, configure
from tests.support.tools import wait_for_port, wait_until

pytestmark = pytest.mark.trial


@pytest.fixture
def brokers(tmp_path_factory, certificate):
    """The third has yet to be started."""
    quorum = Quorum(3)
    nodes = [
        Broker(tmp_path_factory.mktemp("kafka"), certificate, quorum, node) for node in quorum.controllers
    ]
    try:
        for node in nodes[:2]:
            node.launch()
        for node in nodes[:2]:
            wait_for_port(node.process, node.port)
        yield nodes
    finally:
        for node in filter(lambda node: node.process, nodes):
            node.kill()


@pytest.fixture
def installation(tmp_path, brokers):
    def settings(**kafka):
        prefix = f"capped.{secrets.token_hex(4)}."
        addresses = ",".join(node.address for node in brokers)
        kafka = KafkaSettings(brokers=addresses, prefix=prefix, partitions=3, session_seconds=10, **kafka)
        return Settings(data_dir=tmp_path / prefix, kafka=kafka)

    return settings


def wait_for_brokers(brokers, count):
    def listed(node):
        one = KafkaSettings(brokers=node.address)
        return len(administer(one, lambda admin: admin.describe_cluster())["brokers"])

    wait_until(lambda: all(listed(node) == count for node in brokers), f"{count} brokers")


def replication(casemill):
    return {
        (state.replicas, state.min_in_sync) for state in casemill.context.pipeline.topic_states().values()
    }


def findings(casemill):
    rows = casemill.cli("doctor", "--json").rows
    return [(row["state"], row["detail"].partition(":")[0]) for row in rows if row["check"] == "replication"]


def once_available(call):
    """What a client does after a 503."""

    def worked():
        with suppress(Unavailable):
            call()
            return True

    wait_until(worked, "an answer")


def test_a_late_broker_is_waited_for_and_a_killed_one_loses_nothing(brokers, installation):
    settings = installation()
    wait_for_brokers(brokers[:2], 2)
    with pytest.raises(Unavailable, match=r"only 2 broker\(s\) are registered"), running(settings):
        pass
    assert administer(settings.kafka, lambda admin: admin.list_topics()) == []

    brokers[2].start()
    wait_for_brokers(brokers, 3)
    with running(settings) as casemill:
        assert replication(casemill) == {(3, 2)}
        wait_until(lambda: [state for state, _ in findings(casemill)] == ["ok"], "the replicas")
        name = settings.kafka.prefix + RAW.name
        (raw,) = administer(settings.kafka, lambda admin: admin.describe_topics([name]))
        victim = brokers[raw["partitions"][0]["leader"] - 1]
        ids = [f"r{number}" for number in range(300)]
        for first in range(0, len(ids), 10):
            if first == 100:
                victim.kill()
            records = [{"request_id": each, "prompt": "Hi"} for each in ids[first : first + 10]]
            once_available(lambda records=records: casemill.api.post("/v1/requests", records))
        once_available(casemill.settle)
        assert sorted(row["request_id"] for row in casemill.api.rows("/v1/requests")) == sorted(ids)
        assert {casemill.http.get("/readyz").status_code for _ in range(30)} == {200}
        assert findings(casemill) == [("warn", "a replica is not in sync")]

    with running(installation()) as casemill:  # a first start, with the broker still down
        assert replication(casemill) == {(3, 2)}
        casemill.api.post("/v1/requests", {"request_id": "late", "prompt": "Hi"})
        casemill.settle()
        assert [row["request_id"] for row in casemill.api.rows("/v1/requests")] == ["late"]
        victim.start()
        wait_until(lambda: [state for state, _ in findings(casemill)] == ["ok"], "the replicas to catch up")


def test_two_replicas_spare_a_broker_and_doctor_names_unsafe_topics(brokers, installation):
    brokers[2].start()
    wait_for_brokers(brokers, 3)
    settings = installation(replication=2)
    with running(settings) as casemill:
        assert replication(casemill) == {(2, 1)}
        configure(settings.kafka, REDACTED, {"min.insync.replicas": "2"})
        configure(settings.kafka, DRAWS, {"unclean.leader.election.enable": "true"})
        unsafe = [
            ("fail", "min.insync.replicas is 2 of 2, so writes stop when any broker is down"),
            ("fail", "a replica that lacks acknowledged records may become the leader"),
        ]
        wait_until(lambda: findings(casemill) == unsafe, "the changes")

    settings = installation(replication=1)
    with running(settings):
        pass
    settings = settings.model_copy(update={"kafka": settings.kafka.model_copy(update={"replication": None})})
    with running(settings) as casemill:
        printed = casemill.cli("doctor", "--json")
        (detail,) = (row["detail"] for row in printed.rows if row["state"] == "fail")
        assert detail.startswith("the replication factor is 1, not 3")
        assert (printed.code, detail.count(settings.kafka.prefix)) == (1, len(TOPICS))
