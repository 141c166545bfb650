"""Erasures and snapshots whose mutations fail."""

import json
from unittest import mock

import pytest

from casemill.admin.erasure import purge, retention
from casemill.admin.erasure.stage import Eraser
from casemill.admin.erasure.tables import Erasure
from casemill.review.curation.tables.snapshots import SnapshotMarkRow, find
from tests.support.cases import QUESTIONS, write_cases, written
from tests.support.erasure import folders_holding, load, request, request_ids
from tests.support.harness import running
from tests.support.tools import wait_until

KEPT_FROM = """if((case_id, case_version) IN (
    SELECT case_id, case_version FROM snapshot_members
    WHERE snapshot_id NOT IN (SELECT snapshot_id FROM snapshot_marks WHERE kind = 'retired')
), toDateTime64('2100-01-01', 6, 'UTC'), arrived_at)"""
FORMAT_1_MUTATIONS = (
    "ALTER TABLE conversations DELETE WHERE trace_key IN (SELECT key FROM tombstones)",
    f"ALTER TABLE cases UPDATE kept_from = {KEPT_FROM} WHERE kept_from != {KEPT_FROM}",
)


def unfinished_mutations(casemill):
    return casemill.store.scalar("SELECT count() FROM system.mutations WHERE NOT is_done")


def break_mutations_of_feedback(casemill):
    """Rewriting the part computes this column, which fails on the row that is to stay."""
    casemill.store.execute("ALTER TABLE feedback ADD COLUMN trap UInt8 MATERIALIZED throwIf(target = 'r3')")


@pytest.mark.trial
def test_a_store_with_stuck_mutations_of_format_1_recovers_at_start(settings):
    with (
        mock.patch.object(purge, "delete_erased", side_effect=OSError) as crash,
        running(settings) as casemill,
    ):
        store = casemill.store
        load(casemill)
        for name, question in zip(("retired", "live"), QUESTIONS, strict=False):
            write_cases(casemill, written(name, question, tier="safety" if name == "live" else "broad"))
        for name, tier in (("retired", "broad"), ("live", "safety")):
            assert casemill.cli("snapshot", "create", name, "--tier", tier).code == 0
        retired = find(store, "retired").snapshot_id
        store.insert([SnapshotMarkRow(snapshot_id=retired, kind="retired", at=casemill.clock())])
        order = casemill.api.post("/v1/erasures", {"scope": "user", "id": "u1"})
        wait_until(lambda: crash.called, "the purge to begin")
        # On chDB 26.12 they fail for ever. This keeps them waiting on the other engines too.
        store.execute(
            "SYSTEM STOP MERGES", *(f"{sql} SETTINGS mutations_sync = 0" for sql in 3 * FORMAT_1_MUTATIONS)
        )
        assert unfinished_mutations(casemill) == 6
        folders = folders_holding(casemill, "zeppelin")

    with running(settings) as casemill:
        casemill.settle()
        assert casemill.api.get(f"/v1/erasures/{order['erasure_id']}")["state"] == "erased"
        assert not [folder for folder in folders if folder.exists()]
        assert "zeppelin" not in casemill.everything_stored()
        assert unfinished_mutations(casemill) == 0
        casemill.clock.advance(days=200)
        retention.delete_expired(casemill.store, casemill.clock())
        assert [question in casemill.everything_stored() for question in QUESTIONS[:2]] == [False, True]


@pytest.mark.trial
def test_a_failed_erasure_says_why_holds_nothing_up_and_finishes_once_it_can(casemill):
    load(casemill)
    break_mutations_of_feedback(casemill)

    for _ in range(2):  # the second time, only the first order knows what is left
        failed = casemill.cli("erase", "--user", "u1", "--yes")
        assert (failed.code, "FUNCTION_THROW_IF_VALUE_IS_NON_ZERO" in failed.err) == (5, True)
    assert "zeppelin" not in casemill.everything_stored()  # the other tables were not spared
    assert unfinished_mutations(casemill) == 0

    assert casemill.cli("run", "-", stdin=json.dumps(request("r4", "u3", "Hello."))).code == 0
    assert request_ids(casemill) == ["r3", "r4"]
    assert casemill.cli("erase", "--user", "u3", "--yes").code == 0
    assert len(casemill.cli("dead-letters", "list", "--json").rows) == 2

    casemill.store.execute("ALTER TABLE feedback DROP COLUMN trap")
    assert casemill.cli("dead-letters", "redrive", "--step", "erasure").code == 0
    assert casemill.store.where(Erasure, "finished_at IS NULL") == []
    assert casemill.store.query("SELECT target FROM feedback SETTINGS final = 0") == [{"target": "r3"}]


@pytest.mark.trial
def test_a_server_shows_a_failing_sweep_takes_traffic_and_finishes_the_erasure_by_itself(
    settings, monkeypatch
):
    monkeypatch.setattr(Eraser, "tick_seconds", 0.5)
    with running(settings, serving=True) as casemill:
        load(casemill)
        break_mutations_of_feedback(casemill)
        order = casemill.api.post("/v1/erasures", {"scope": "user", "id": "u1"})
        wait_until(lambda: "FUNCTION_THROW_IF" in casemill.client().get("/readyz").text, "a sweep to fail")
        assert casemill.cli("run", "-", stdin=json.dumps(request("r4", "u3", "Hello."))).code == 0

        casemill.store.execute("ALTER TABLE feedback DROP COLUMN trap SETTINGS alter_sync = 0")
        receipt = f"/v1/erasures/{order['erasure_id']}"
        wait_until(lambda: casemill.http.get(receipt).json().get("state") == "erased", "the erasure")
