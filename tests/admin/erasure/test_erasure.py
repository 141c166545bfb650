from unittest import mock

import pytest

from casemill.admin.erasure import purge
from casemill.app import TABLES
from casemill.platform.db.table import columns
from casemill.platform.db.tombstones import Tombstone
from casemill.platform.settings.settings import Settings
from casemill.traffic.assembly.tables import RequestRow
from tests.support.cases import QUESTIONS, write_cases, written
from tests.support.erasure import TRAFFIC, files_of_parts, folders_holding, load, request, request_ids
from tests.support.harness import running
from tests.support.rows import request_row
from tests.support.tools import wait_until


def test_an_erased_user_is_off_the_disk_and_stays_gone(casemill):
    load(casemill)
    folders = folders_holding(casemill, "zeppelin")

    (receipt,) = casemill.cli("erase", "--user", "u1", "--yes", "--json").rows

    assert (receipt["state"], receipt["requests"], receipt["rows"]["feedback"]) == ("erased", 2, 1)
    assert not [folder for folder in folders if folder.exists()]
    load(casemill)
    load(casemill, TRAFFIC[:1], "--app", "another")
    assert request_ids(casemill) == ["r3"]
    assert "zeppelin" not in casemill.everything_stored()
    assert "kettle" in casemill.everything_stored()
    assert casemill.store.query("SELECT target FROM feedback") == [{"target": "r3"}]
    assert casemill.cli("lineage", "r2", "--json").rows[-1]["step"] == "erasure"


def test_an_erasure_leaves_the_parts_of_other_requests_as_they_are(casemill):
    for each in TRAFFIC[1:3]:
        casemill.clock.advance(days=1)
        casemill.api.post("/v1/requests", [each])
        casemill.settle()
    others = {file.stat().st_ino for part in folders_holding(casemill, "kettle") for file in part.iterdir()}
    casemill.cli("erase", "--user", "u1", "--yes")
    assert "zeppelin" not in casemill.everything_stored()
    assert others <= {file.inode for file in files_of_parts(casemill.store)}


def test_what_an_erased_user_does_later_is_new_activity(casemill):
    load(casemill)
    casemill.cli("erase", "--session", "of-u1", "--yes")
    casemill.api.post("/v1/requests", [request("r4", "u1", "Hello again.")])
    casemill.tick()
    assert request_ids(casemill) == ["r3", "r4"]


def test_erasing_previews_asks_and_tells_the_truth_about_unknown_ids(casemill):
    load(casemill)
    refused = casemill.cli("erase", "--request", "r1", stdin="n\n")
    assert (refused.code, "conversations" in refused.err) == (2, True)
    assert "Nothing is stored" in casemill.cli("erase", "--request", "r9", "--yes").out
    assert request_ids(casemill) == ["r1", "r2", "r3"]

    assert "off the disk" in casemill.cli("erase", "--request", "r1", stdin="y\n").out
    assert request_ids(casemill) == ["r2", "r3"]
    assert "It was erased at" in casemill.cli("erase", "--request", "r1", "--yes").out


@pytest.mark.trial
def test_a_request_id_that_two_applications_use_is_erased_from_one(casemill):
    load(casemill, TRAFFIC, "--app", "one")
    load(casemill, TRAFFIC[:1], "--app", "two")
    assert "one, two" in casemill.cli("erase", "--request", "r1", "--yes").err
    casemill.cli("erase", "--request", "r1", "--app", "two", "--yes")
    assert request_ids(casemill) == ["r1", "r2", "r3"]
    assert casemill.store.scalar("SELECT count() FROM feedback") == 2


@pytest.mark.trial
def test_an_erasure_that_was_cut_short_hides_its_text_and_resumes_at_the_next_start(settings):
    with (
        mock.patch.object(purge, "delete_erased", side_effect=OSError) as crash,
        running(settings) as casemill,
    ):
        load(casemill)
        write_cases(casemill, written("typed", QUESTIONS[0]))
        assert "zeppelin" in casemill.cli("samples", "export").out
        assert casemill.cli("cases", "show", "typed").code == 0
        order = casemill.api.post("/v1/erasures", {"scope": "user", "id": "u1"})
        casemill.api.post("/v1/erasures", {"scope": "case", "id": "typed"})
        wait_until(lambda: crash.called, "the purge to begin")
        assert "zeppelin" in casemill.everything_stored()
        assert "zeppelin" not in casemill.cli("samples", "export").out
        assert casemill.cli("cases", "show", "typed").code == 2
        assert casemill.api.get(f"/v1/erasures/{order['erasure_id']}")["state"] == "erasing"
    with running(settings) as casemill:
        casemill.settle()
        receipt = casemill.api.get(f"/v1/erasures/{order['erasure_id']}")
        assert (receipt["state"], receipt["requests"]) == ("erased", 2)
        assert "zeppelin" not in casemill.everything_stored()


def test_thousands_of_tombstones_fit_a_server_and_are_not_named_again(clickhouse, tmp_path):
    with running(Settings(data_dir=tmp_path, clickhouse={"url": clickhouse.url})) as casemill:
        store, now = casemill.store, casemill.clock()
        kept, *erased = (request_row(f"r{n}", trace_key=f"{n:0200}") for n in range(2001))
        store.insert([kept, *erased])
        keys = [*(row.trace_key for row in erased), *(f"{n:064}" for n in range(30_000))]
        store.insert(Tombstone(key=key, kind="trace_key", erasure_id="era_1", at=now) for key in keys)

        for _ in range(2):
            purge.delete_erased(store)
            assert store.where(RequestRow) == [kept]
            assert store.query("SELECT table FROM system.mutations WHERE command LIKE '%DELETE%'") == [
                {"table": "requests"}
            ]


def test_every_table_is_erasable_by_keys_that_erasure_knows():
    known = {"trace_key", "sample_id", "case_id", "target", "feedback_id", "subject", "loan_id"}
    for row in TABLES:
        assert set(row.table.erase_by) <= known & set(columns(row)), row.table.name


def test_only_tables_of_ids_outlive_the_erasure_of_what_they_name():
    ids = {"trace_key", "request_id", "sample_id", "case_id", "session_id", "user_id"}
    kept = {row.table.name for row in TABLES if ids & set(columns(row)) and not row.table.erase_by}
    assert kept == {"leaks", "lineage", "remote_tasks", "snapshot_members"}
    for row in TABLES:
        if row.table.erase_by:  # a written case has no sample to be found by
            assert {"case_id"} & set(columns(row)) <= set(row.table.erase_by), row.table.name
