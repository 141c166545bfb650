"""Every form of a report, and every move, agrees on whether the report is still sound."""

import pytest

from casemill.demo.engine import scripted_engine
from casemill.platform.stage import Outcome
from casemill.review.curation import rechecking
from tests.release.rollout.evidence import ASKED, POLICY, freeze, judging, settings_in
from tests.support.cases import QUESTIONS, add_corpus, quoting, write_cases, written
from tests.support.harness import running
from tests.support.machines import empty, hidden_fields
from tests.support.replay import ended, engine_file, replayed
from tests.support.results import pairs


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    with running(settings_in(tmp_path_factory.mktemp("data"))) as harness:
        yield harness


@pytest.fixture
def casemill(installation):
    freeze(installation)
    yield installation
    empty(installation)


@pytest.fixture(scope="module")
def judge():
    with judging() as function:
        yield function


def release(casemill, *arguments):
    return casemill.cli("release", *arguments, "--reason", "planned")


def unsound(casemill, report):
    standing = casemill.api.get(f"/v1/reports/{report['report_id']}")["standing"]
    kinds = [mark["kind"] for mark in standing["marks"] if mark["unsound"]]
    assert standing["sound"] == (not kinds)
    return kinds


@pytest.mark.trial
def test_a_later_near_duplicate_marks_every_form_of_the_report_until_it_is_cleared(casemill, judge):
    report = judge(casemill)
    path = f"/reports/{report['report_id']}"
    release(casemill, "add", "v1", "--report", report["report_id"])
    release(casemill, "move", "v1", "staged")
    add_corpus(casemill, [quoting(ASKED)])

    assert unsound(casemill, report) == ["not_comparable"]
    gate = casemill.cli("gate", report["source"]["run_id"])
    files = [casemill.http.get(f"/v1{path}/report.{suffix}").text for suffix in ("md", "html", "xml")]
    for text in gate.out, casemill.http.get(path).text, *files:
        assert ("PASS, but not sound" in text, "not comparable" in text) == (True, True)
    assert (gate.code, 'errors="1"' in files[-1]) == (4, True)
    for state in "staged", "canary":  # the first repeats the last move, word for word
        moved = release(casemill, "move", "v1", state)
        assert (moved.code, "not comparable" in moved.err) == (2, True)
    assert "not comparable" in release(casemill, "add", "v2", "--report", report["report_id"]).out

    casemill.cli("cases", "accept", "main", "--reason", "a common question")
    assert (unsound(casemill, report), release(casemill, "move", "v1", "canary").code) == ([], 0)


def test_a_report_is_not_sound_while_its_snapshot_has_yet_to_meet_a_corpus(casemill, judge, monkeypatch):
    report = judge(casemill)
    casemill.cli("cases", "retire", "main", "--reason", "old")
    casemill.cli("snapshot", "retire", "main", "--reason", "old")
    with monkeypatch.context() as patched:
        patched.setattr(rechecking, "recheck", lambda context: Outcome())
        add_corpus(casemill, [ASKED])
    assert unsound(casemill, report) == ["not_checked"]
    casemill.tick()
    assert unsound(casemill, report) == ["not_comparable"]


@pytest.mark.trial
def test_a_newer_fail_of_the_same_configuration_and_cases_is_an_objection(casemill, judge):
    freeze(casemill, "other", QUESTIONS[0])
    older, report = judge(casemill, passes=False), judge(casemill)
    judge(casemill, "another", passes=False)
    judge(casemill, passes=False, snapshot="other")
    strict = {"run_id": judge(casemill)["source"]["run_id"], "policy": POLICY | {"max_p95_latency_ms": 0.001}}
    assert casemill.api.post("/v1/reports", strict)["verdict"] == "FAIL"

    def regraded(report):
        run = casemill.api.post(f"/v1/runs/{report['source']['run_id']}/regrade")
        return casemill.api.post("/v1/reports", {"run_id": ended(casemill.api, run["run_id"])["run_id"]})

    assert (regraded(older)["verdict"], unsound(casemill, report)) == ("FAIL", [])
    release(casemill, "add", "v1", "--report", report["report_id"])
    failed = judge(casemill, passes=False)
    assert f"is FAIL ({failed['report_id']})" in release(casemill, "move", "v1", "staged").err
    assert unsound(casemill, regraded(report)) == ["later_failure"]
    assert release(casemill, "move", "v1", "staged", "--report", judge(casemill)["report_id"]).code == 0


def test_another_harness_s_results_count_from_when_they_were_last_sent(casemill):
    def send(**options):
        body = {"results": pairs(100, **options), "baseline": "old", "candidate": "new"}
        return casemill.api.post("/v1/reports", body)

    passed = send()
    assert (send(loss=30, prefix="other")["verdict"], unsound(casemill, passed)) == ("FAIL", [])
    for _ in range(2):
        send(loss=30)
        assert unsound(casemill, passed) == ["later_failure"]
        assert send()["standing"]["sound"]


def test_a_newer_fail_counts_on_another_snapshot_that_shares_a_case(casemill, judge):
    report = judge(casemill)
    write_cases(casemill, written("more", QUESTIONS[0]))
    casemill.api.post("/v1/snapshots", {"alias": "main", "case_ids": ["main", "more"]})
    failed = judge(casemill, passes=False)
    assert failed["source"]["snapshot_id"] != report["source"]["snapshot_id"]
    assert unsound(casemill, report) == ["later_failure"]


@pytest.mark.trial
def test_another_baseline_or_fewer_cases_do_not_answer_an_earlier_fail(casemill):
    ids = [f"q{i}" for i in range(len(QUESTIONS))]
    write_cases(casemill, *map(written, ids, QUESTIONS))
    casemill.api.post("/v1/snapshots", {"alias": "all", "case_ids": ids})
    broken, lost = {"loading"}, set(QUESTIONS[:8])

    def script(request):
        model, asked = request["model"], request["messages"][-1]["content"]
        if model in broken:
            return "The model is loading."
        return f"No. {asked}" if model == "new" and asked in lost else f"I am sorry. {asked}"

    def against(baseline, verdict="PASS", **order):
        order |= {"set": "all", "baseline": engine_file(engine, model=baseline), "policy": {"margin": 0.6}}
        run = replayed(casemill.api, engine_file(engine, model="new"), **order)
        report = casemill.api.post("/v1/reports", {"run_id": run["run_id"]})
        assert report["verdict"] == verdict, report["rules"]
        return report

    def says(report, words):
        return any(words in each["detail"] and each["level"] == "weak" for each in report["caveats"])

    with scripted_engine(script) as engine:
        failed = against("old", "FAIL")
        loading, itself = against("loading"), against("new")
        cases = failed["cases"]
        assert says(loading, f"same reply to {cases} of {cases}")
        assert says(itself, "same configuration")
        assert not says(failed, "same")
        sides = dict.fromkeys(("baseline", "candidate"), engine_file(engine))
        assert "same configuration" in str(
            casemill.api.post("/v1/runs/plan", {"set": "all"} | sides)["warnings"]
        )
        broken.add("old")
        for report in loading, itself, against("old"):
            assert unsound(casemill, report) == ["earlier_failure"]

        broken.remove("old")
        lost.clear()
        few = against("old", limit=4)
        release(casemill, "add", "v1", "--report", few["report_id"])
        assert failed["report_id"] in release(casemill, "move", "v1", "staged").err
        for text in casemill.cli("release", "show", "v1").out, casemill.http.get("/releases/v1").text:
            assert f"weak, on 4 of {cases} cases" in text
        assert [unsound(casemill, report) for report in (against("next"), few)] == [[], []]


def test_another_harness_s_fail_stands_until_its_cases_meet_its_baseline_or_pass(casemill):
    def send(baseline, rows):
        rows = [row | {"config": baseline} if row["config"] == "old" else row for row in rows]
        report = casemill.api.post("/v1/reports", {"results": rows, "baseline": baseline, "candidate": "new"})
        return report["verdict"], unsound(casemill, report)

    rows = pairs(200, loss=30)
    lost = {row["case_id"] for row in rows if not row["passed"]}
    assert send("old", rows) == ("FAIL", [])
    assert send("old", [row for row in rows if row["case_id"] not in lost]) == ("PASS", ["earlier_failure"])
    assert send("dead", [row | {"passed": row["case_id"] not in lost} for row in rows])[1] == [
        "earlier_failure"
    ]
    assert send("next", pairs(200)) == ("PASS", [])


@pytest.mark.trial
def test_an_override_covers_what_was_seen_and_no_objection_stops_a_rollback(casemill, judge):
    for name in "v1", "v2":
        release(casemill, "add", name, "--report", judge(casemill, name)["report_id"])
        release(casemill, "move", name, "production", "--override", "1d")
    page = hidden_fields(casemill, "/releases/v2") | {"reason": "seen"}
    add_corpus(casemill, [ASKED])

    assert "not comparable" in casemill.cli("release", "list").out
    stale = casemill.http.post("/releases/v2/moves", data=page | {"state": "production", "override": "1d"})
    assert (stale.status_code, "This release has changed" in stale.text) == (409, True)
    for days in "1d", "9d":
        assert "Objections" not in release(casemill, "move", "v2", "production", "--override", days).out
    assert len(casemill.api.get("/v1/releases/v2")["moves"]) == 4
    assert casemill.http.post("/releases/v2/rollback", data=page).status_code == 409

    back = release(casemill, "rollback", "v2")
    assert (back.code, "v1: the snapshot is not comparable" in back.err) == (0, True)
    assert "not comparable" in casemill.http.get("/releases/v1").text
