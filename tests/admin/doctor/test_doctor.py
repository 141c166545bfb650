"""What `doctor` says of an installation that several processes share."""

import os

import pytest

from casemill.platform.settings.settings import Settings
from tests.support.clickhouse import serving
from tests.support.harness import run_cli, running
from tests.support.kafka import administer


@pytest.mark.trial
def test_a_mistyped_prefix_is_reported_and_gets_no_topics(tmp_path, kafka):
    with running(Settings(data_dir=tmp_path / "right", kafka=kafka)):
        pass
    mistyped = {
        "CASEMILL_DATA_DIR": str(tmp_path / "wrong"),
        "CASEMILL_KAFKA_BROKERS": kafka.brokers,
        "CASEMILL_KAFKA_PREFIX": f"x{kafka.prefix}",
    }
    doctor = run_cli("doctor", env=mistyped)
    assert (doctor.code, f"such as x{kafka.prefix}" in doctor.out, repr(kafka.prefix) in doctor.out) == (
        1,
        True,
        True,
    )
    names = administer(kafka, lambda admin: admin.list_topics())
    assert [name for name in names if name.startswith(f"x{kafka.prefix}")] == []


def test_the_console_that_writes_is_named(tmp_path):
    with (
        serving(tmp_path / "clickhouse") as clickhouse,
        running(Settings(data_dir=tmp_path / "data", clickhouse={"url": clickhouse.url})) as casemill,
    ):
        (found,) = (row for row in casemill.cli("doctor", "--json").rows if row["check"] == "writer")
    assert (found["state"], f"(process {os.getpid()})" in found["detail"]) == ("ok", True)
