import json
from pathlib import Path
from unittest import mock

from casemill.admin.erasure import purge
from casemill.app import TABLES
from casemill.platform.db.table import columns
from tests.support.harness import running
from tests.support.tools import wait_until

TEXT_TABLES = ("fragments", "conversations", "samples")


def request(id_, user, words, **fields):
    messages = [{"role": "user", "content": words}, {"role": "assistant", "content": "It ships tomorrow."}]
    return {"request_id": id_, "user_id": user, "session_id": f"of-{user}", "messages": messages, **fields}


TRAFFIC = [
    request("r1", "u1", "Where is my zeppelin?"),
    request("r2", "u1", "The zeppelin is late."),
    request("r3", "u2", "Where is my kettle?"),
    {"request_id": "r1", "type": "rating", "value": 0},
    {"request_id": "r3", "type": "rating", "value": 1},
]


def load(casemill, rows=TRAFFIC, *options):
    path = casemill.settings.data_dir.parent / "traffic.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    printed = casemill.cli("run", path, *options)
    assert printed.code == 0, printed.err
    casemill.settle()


def request_ids(casemill):
    return sorted(row["request_id"] for row in casemill.cli("requests", "list", "--json").rows)


def folders_holding(casemill, word):
    """The folders on disk of the parts that hold a word. Parts are compressed, so no search of files would do."""
    parts = " UNION ALL ".join(
        f"SELECT '{table}' AS table, _part AS name FROM {table} WHERE toString(tuple(*)) LIKE '%{word}%'"
        for table in TEXT_TABLES
    )
    rows = casemill.store.query(
        f"SELECT path FROM system.parts WHERE (table, name) IN ({parts}) SETTINGS final = 0"
    )
    assert rows
    return [Path(row["path"]) for row in rows]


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


def test_a_request_id_that_two_applications_use_is_erased_from_one(casemill):
    load(casemill, TRAFFIC, "--app", "one")
    load(casemill, TRAFFIC[:1], "--app", "two")
    assert "one, two" in casemill.cli("erase", "--request", "r1", "--yes").err
    casemill.cli("erase", "--request", "r1", "--app", "two", "--yes")
    assert request_ids(casemill) == ["r1", "r2", "r3"]
    assert casemill.store.scalar("SELECT count() FROM feedback") == 2


def test_an_erasure_that_was_cut_short_resumes_at_the_next_start(settings):
    with (
        mock.patch.object(purge, "delete_erased", side_effect=OSError) as crash,
        running(settings) as casemill,
    ):
        load(casemill)
        order = casemill.api.post("/v1/erasures", {"scope": "user", "id": "u1"})
        wait_until(lambda: crash.called, "the purge to begin")
        assert casemill.api.get(f"/v1/erasures/{order['erasure_id']}")["state"] == "erasing"
    with running(settings) as casemill:
        casemill.settle()
        receipt = casemill.api.get(f"/v1/erasures/{order['erasure_id']}")
        assert (receipt["state"], receipt["requests"]) == ("erased", 2)
        assert "zeppelin" not in casemill.everything_stored()


def test_retention_takes_text_off_the_disk_before_facts(casemill):
    load(casemill, TRAFFIC[2:3])
    casemill.api.post("/v1/requests", [request("live", "u3", "Where is my zeppelin?")])
    casemill.settle()
    folders = folders_holding(casemill, "zeppelin")

    def after(days):
        casemill.clock.advance(days=days)
        purge.delete_expired(casemill.store, casemill.clock())
        stored = casemill.everything_stored()
        return "zeppelin" in stored, "kettle" in stored, request_ids(casemill)

    assert after(6) == (True, True, ["live", "r3"])
    assert after(2) == (False, True, ["live", "r3"])  # only the imported request was drawn
    assert not [folder for folder in folders if folder.exists()]
    assert after(175) == (False, False, ["live", "r3"])
    assert after(220) == (False, False, [])


def test_every_table_is_erasable_by_keys_that_erasure_knows():
    known = {"trace_key", "sample_id", "case_id", "target", "subject"}
    for row in TABLES:
        assert set(row.table.erase_by) <= known & set(columns(row)), row.table.name


def test_only_tables_of_ids_outlive_the_erasure_of_what_they_name():
    ids = {"trace_key", "request_id", "sample_id", "case_id", "session_id", "user_id"}
    kept = {row.table.name for row in TABLES if ids & set(columns(row)) and not row.table.erase_by}
    assert kept == {"lineage", "remote_tasks", "snapshot_members"}
    for row in TABLES:
        if row.table.erase_by:  # a written case has no sample to be found by
            assert {"case_id"} & set(columns(row)) <= set(row.table.erase_by), row.table.name
