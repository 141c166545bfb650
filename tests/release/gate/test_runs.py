"""Reports on replay runs."""

import json

import pytest

from casemill.platform.tables.access import AuditRow
from casemill.platform.tables.lineage import LineageRow
from casemill.release.replay.tables.results import results_of
from casemill.release.replay.tables.status import status_of
from casemill.review.curation.tables.snapshots import SnapshotMarkRow
from casemill.traffic.drift.tables.alerts import AlertChangeRow, AlertRow
from casemill_contracts.api.drift import SignalLevel
from casemill_contracts.events.runs import RunFinished
from tests.support.browser import console_page


def gate(casemill, *arguments):
    return casemill.cli("gate", *arguments, "--json").rows[0]


def marks(report):
    return [mark["kind"] for mark in report["standing"]["marks"]]


def delete(casemill, table, condition):
    casemill.store.execute(f"ALTER TABLE {table} DELETE WHERE {condition} SETTINGS mutations_sync = 1")


def test_a_finished_run_gets_one_report_with_lineage_from_every_result(casemill, finish_run):
    run_id = finish_run()
    [listed] = casemill.cli("report", "list", "--json").rows
    casemill.commit(events=[RunFinished(run_id=run_id)])
    report = gate(casemill, run_id)
    assert casemill.cli("report", "list", "--json").rows == [listed]
    assert (report["verdict"], report["report_hash"], marks(report)) == ("PASS", listed["report_hash"], [])
    assert report["candidate"]["weighted"]["rate"] == pytest.approx(239 / 240)
    assert [each["setting"] for each in report["configurations"]["differences"]] == [
        "agents.billing.system_prompt",
        "model",
        "system_prompt",
    ]
    assert not any(text in json.dumps(report) for text in ("curt", "parcel", "case_0", "smp_"))
    links = casemill.store.where(LineageRow, "sample_id = 'smp_7'")
    assert [(link.source_kind, link.made_id) for link in links] == [("result", report["report_id"])] * 2


def test_another_policy_makes_another_report_that_says_so(casemill, finish_run, tmp_path):
    run_id = finish_run(margin=0.01)
    (tmp_path / "loose.yaml").write_text("margin: 0.2")
    loose = gate(casemill, run_id, "--policy", tmp_path / "loose.yaml")
    assert (loose["verdict"], loose["policy_changed"], loose["evidence_level"]) == ("PASS", True, "weak")
    assert gate(casemill, run_id)["verdict"] == "INCONCLUSIVE"


def test_an_unsound_run_never_passes_however_lax_the_policy(casemill, finish_run):
    troubles = {
        "sound": {},
        "engine_died_or_changed": {"state": "failed"},
        "worker_killed": {"state": "running"},
        "result_lost": {"edit": lambda rows: rows[:-1]},
        "damaged": {"edit": lambda rows: [row.model_copy(update={"status": "passed"}) for row in rows]},
        "engine_died_near_the_end": {"last_statuses": ["infra_failed"]},
        "hung_once": {"last_statuses": ["timeout"]},
        "stale": {"edit": lambda rows: [*rows[:-1], rows[-1].sealed("another manifest", "")]},
    }
    verdicts = {
        name: gate(casemill, finish_run(name, **trouble, min_coverage=0.1, margin=0.9))["verdict"]
        for name, trouble in troubles.items()
    }
    assert verdicts == dict.fromkeys(troubles, "INCOMPLETE") | {"sound": "PASS"}


def test_gaps_that_could_overturn_the_margin_keep_a_run_from_passing(casemill, finish_run):
    gaps = {"last_statuses": ["invalid"] * 3}
    reports = [gate(casemill, finish_run(f"run_{margin}", **gaps, margin=margin)) for margin in (0.05, 0.1)]
    assert [report["verdict"] for report in reports] == ["INCOMPLETE", "PASS"]
    assert [rule["name"] for rule in reports[0]["rules"] if rule["state"] != "pass"] == ["Missing results"]


def test_a_gap_that_could_break_a_slices_floor_keeps_a_run_from_passing(casemill, finish_run):
    run_id = finish_run(last_statuses=["invalid"], margin=0.5, slice_floors={"language=en": 1})
    assert gate(casemill, run_id)["verdict"] == "INCOMPLETE"


def test_a_pass_that_older_graders_gave_too_soon_is_not_given_again(casemill, finish_run, monkeypatch):
    never = {"forbidden": [{"type": "phrase", "text": "next year"}]}
    with monkeypatch.context() as format_1:
        format_1.setattr("casemill.release.gate.run_rule.leaves_unexercised", lambda *_: False)
        passed = gate(casemill, finish_run(checks=never, truncated=True))
    assert (passed["verdict"], passed["standing"]["sound"]) == ("PASS", True)
    assert not casemill.api.get(f"/v1/reports/{passed['report_id']}")["standing"]["sound"]
    report = gate(casemill, "run_1")
    assert (report["verdict"], "casemill regrade run_1" in str(report["rules"])) == ("INCOMPLETE", True)
    [again] = casemill.cli("regrade", "run_1", "--json").rows
    assert again["candidate"]["reasons"] == {"unexercised": 119, "phrase": 1}


def test_damage_after_a_pass_is_not_hidden_by_the_stored_report(casemill, finish_run):
    passed = gate(casemill, run_id := finish_run())
    casemill.api.post("/v1/releases", {"name": "v2", "report": passed["report_id"], "reason": "passed"})
    casemill.commit([results_of(casemill.store, run_id)[1].model_copy(update={"status": "passed"})])
    assert "results have changed" in casemill.cli("release", "move", "v2", "staged", "--reason", "go").err
    assert gate(casemill, run_id)["verdict"] == "INCOMPLETE"
    assert marks(casemill.api.get(f"/v1/reports/{passed['report_id']}")) == ["not_reproducible"]


def test_erasure_keeps_figures_and_hash_but_removes_text(casemill, finish_run, tmp_path):
    before = gate(casemill, run_id := finish_run(), "--out", tmp_path / "before.html")
    for table in "run_cases", "results", "report_cases":
        delete(casemill, table, "sample_id = 'smp_0'")
    after = gate(casemill, run_id, "--out", tmp_path / "after.html")
    assert after | {"standing": None} == before | {"standing": None}
    assert marks(after) == ["not_reproducible"]
    assert ["next year" in (tmp_path / f"{n}.html").read_text() for n in ("before", "after")] == [True, False]
    (tmp_path / "other.yaml").write_text("margin: 0.2")
    assert gate(casemill, run_id, "--policy", tmp_path / "other.yaml")["verdict"] == "INCOMPLETE"


def test_a_run_that_goes_on_supersedes_its_report_and_has_not_used_up_the_key(casemill, finish_run):
    def ask():
        return casemill.http.post(
            "/v1/reports", json={"run_id": "run_1"}, headers={"Idempotency-Key": "k"}
        ).json()

    finish_run(state="running")
    early = ask()
    casemill.commit([status_of(casemill.store, "run_1").moved("completed", casemill.clock())])
    assert (early["verdict"], ask()["verdict"]) == ("INCOMPLETE", "PASS")
    assert marks(casemill.api.get(f"/v1/reports/{early['report_id']}")) == ["superseded"]


def test_contamination_marks_an_old_report_and_weakens_a_new_one(casemill, finish_run):
    before = gate(casemill, finish_run(snapshot_id="snp_1"))
    overlap = {"kind": "not_comparable", "reason": "3 cases overlap sft@2", "at": casemill.clock()}
    casemill.commit([SnapshotMarkRow(snapshot_id="snp_1", **overlap)])
    after = gate(casemill, "run_1")
    assert (after["report_hash"], marks(after)) == (before["report_hash"], ["not_comparable"])
    again = gate(casemill, finish_run("run_2", snapshot_id="snp_1"))
    assert (before["evidence_level"], again["evidence_level"], marks(again)) == (
        "moderate",
        "weak",
        ["not_comparable", "extra_look"],
    )


def test_an_open_page_shows_in_reports_and_holds_those_whose_policy_says_so(casemill, finish_run):
    now, level = casemill.clock(), SignalLevel(value=1, low=0, high=2, count=9)
    times = dict.fromkeys(("window_start", "began_at", "judged_until", "written_at"), now)
    alert = AlertRow(
        alert_id="a1",
        series="s",
        origin="live",
        signal="refusal",
        summary="Up",
        before=level,
        after=level,
        **times,
    )
    casemill.commit([alert, AlertChangeRow(alert_id="a1", state="page", by="drift", why="", at=now)])
    free, held = gate(casemill, finish_run("free")), gate(casemill, finish_run("held", hold_on_page=True))
    assert (free["verdict"], marks(free), held["verdict"]) == ("PASS", ["open_page"], "INCONCLUSIVE")
    assert casemill.http.get(free["standing"]["marks"][0]["path"]).is_success
    casemill.commit([AlertChangeRow(alert_id="a1", state="resolved", by="sre", why="", at=now)])
    assert gate(casemill, "held")["verdict"] == "PASS"


def test_an_uncalibrated_judge_cannot_alone_pass_a_release(casemill, finish_run):
    report = gate(casemill, finish_run(grader="rubric:model"))
    assert (report["verdict"], report["evidence_level"]) == ("INCONCLUSIVE", "weak")


def test_only_roles_that_may_read_text_see_it_and_are_audited(casemill, finish_run):
    path = f"/v1/reports/{gate(casemill, finish_run())['report_id']}/report.html"
    pages = [casemill.as_role(role).http.get(path).text for role in ("viewer", "release")]
    assert [("case_000" in text, "parcel" in text) for text in pages] == [(True, False), (True, True)]
    reads = casemill.store.where(AuditRow, "action = 'report.read'")
    assert [(row.actor, row.subject) for row in reads] == [("release", "smp_0")]


def test_a_blind_run_is_read_and_signed_off_in_the_browser(casemill, finish_run, tmp_path):
    run_id = finish_run(blind=True)
    with console_page(casemill, "owner", "release") as page:
        page.goto(f"/reports?run_id={run_id}")
        assert page.locator(".verdict strong").inner_text() == "PASS"
        assert page.locator(".candidate mark").inner_text() == "next year"
        assert "<b>parcel</b>" in page.locator(".question").inner_text()
        (tmp_path / "open.yaml").write_text("blind: false")
        assert gate(casemill, run_id, "--policy", tmp_path / "open.yaml")["configurations"] is None
        assert "model-new" not in page.content()
        page.get_by_role("button", name="Sign off").press("Enter")
        page.get_by_role("heading", name="model-new against model-old").wait_for()


def test_without_a_margin_only_a_run_after_a_miss_is_an_extra_look(casemill, finish_run):
    def judged(run_id, floor):
        return gate(casemill, finish_run(run_id, margin=None, min_pass_rate=floor))

    assert [marks(judged(run_id, 0.9)) for run_id in ("run_1", "run_2")] == [[], []]
    assert judged("run_3", 1)["verdict"] == "FAIL"
    assert "extra_look" in marks(judged("run_4", 0.9))
