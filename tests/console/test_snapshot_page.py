"""A snapshot's page, and the short hashes that lead to it and to its runs and reports."""

import re

import pytest

from casemill.demo.engine import scripted_engine
from casemill.platform.settings.settings import Settings
from casemill.review.curation.holdouts import why_few
from casemill.review.curation.tables.snapshots import SnapshotRow
from tests.support.cases import QUESTIONS, add_corpus, write_cases, written
from tests.support.judges import add_judge
from tests.support.replay import engine_file, replayed
from tests.support.routes import ROUTES


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path, curation={"embeddings": False})


def section(html, name):
    return re.search(rf'<section class="card" id="{name}">.*?</section>', html, re.DOTALL)[0]


def test_the_causes_of_a_small_holdout_are_counted_apart():
    groups = {"open": "a", "tied": "a", "taught": "b", "new": "c", "newer": "c"}
    said = why_few(groups, groups, {"open", "taught"}, {"taught"})
    assert re.search(
        "1 already open.* 1 used for training, 1 tied.* left 2 in 1 group, the largest of 2", said
    )
    assert "sealed together" in why_few(groups, groups, (), ())


@pytest.mark.trial
def test_a_snapshot_shows_its_cases_changes_and_own_runs_and_short_hashes_lead_to_them(casemill):
    api, get = casemill.api, casemill.http.get
    cases = [written(f"c{number}", question) for number, question in enumerate(QUESTIONS[:6])]
    write_cases(casemill, *cases[:5])
    first = api.post("/v1/snapshots", {"alias": "regression"})["snapshot_id"]
    with scripted_engine(lambda request: "So sorry.") as engine:
        runs = [replayed(api, engine_file(engine, model=each), set="regression")["run_id"] for each in "ab"]
        reports = [api.post("/v1/reports", {"run_id": run}) for run in runs]
        write_cases(casemill, cases[5] | {"tier": "critical"})
        made = casemill.cli("snapshot", "create", "regression", "--holdout", "1").out
        second = made.split()[0]
        later = replayed(api, engine_file(engine), set=second[5:17])["run_id"]
        judge = add_judge(api, engine)["judge_id"]

    old, new = (get(f"/snapshots/{each[:13]}").text for each in (first, second))
    for shown in made, new:
        assert re.search("could seal only 1 of 6 cases.* 5 already open in an earlier snapshot", shown)
        assert "The holdout has 1 of the critical cases" in shown
    assert "could seal" not in old
    assert [run in section(old, "runs") for run in (*runs, later)] == [True, True, False]
    assert ["<svg" in section(each, "runs") for each in (old, new)] == [True, False]
    assert (section(new, "cases").count("<tr>"), "1 added" in section(new, "changes")) == (6, True)
    assert (QUESTIONS[0] in new, QUESTIONS[5] in new) == (True, False)
    assert api.get(f"/v1/snapshots/{second}")["holdout_views"] == 0
    assert QUESTIONS[0] not in casemill.as_role("viewer").http.get(f"/snapshots/{first}").text
    for listed in get("/runs").text, get("/reports").text, casemill.cli("runs", "list").out:
        assert first[:13] in listed

    report = reports[0]["report_hash"]
    names = {"runs": runs[0], "reports": reports[0]["report_id"], "snapshots": first, "judges": judge}
    paths = [found for name in ROUTES if (found := re.fullmatch(r"GET (/v1/(\w+))/{\w+}([\w/.]*)", name))]
    for root, kind, rest in (each.groups() for each in paths if each[2] in names):
        whole, short = (
            get(f"{root}/{each}{rest}") for each in (names[kind], names[kind].partition("_")[2][:8])
        )
        assert (short.status_code, short.text) == (whole.status_code, whole.text), (root, rest)
    assert section(get(f"/runs/{runs[0][:12]}").text, "cases").count("/cases/c") >= 5
    assert len(casemill.cli("report", "list", "--run", runs[0][:12], "--json").rows) == 1
    assert casemill.cli("gate", runs[0][4:12], "--json").rows[0]["report_hash"] == report
    assert casemill.cli("runs", "resume", runs[0][4:12]).code == 0
    assert casemill.cli("release", "add", "v1", "--report", report[:12].upper(), "--reason", "r").code == 0
    assert casemill.cli("lineage", report[:12]).code == 0
    corpus = add_corpus(casemill, ["A text that the model was trained on."])["content_hash"]
    pages = {
        report: "/reports/rpt_",
        first: "/snapshots/",
        later: "/runs/",
        judge: "/judges#",
        corpus: "/cases#",
    }
    for name, address in pages.items():
        assert get("/search", params={"q": name[:12]}).headers["location"].startswith(address)
    assert casemill.cli("corpus", "withdraw", corpus[:12], "--json", stdin="y").rows[0]["versions"] == [
        "tuning@1"
    ]

    twin = first[:17] + "0" * 8
    casemill.commit([casemill.store.first(SnapshotRow, "1").model_copy(update={"snapshot_id": twin})])
    for refusal in casemill.cli("snapshot", "show", first[:13]).err, get(f"/search?q={first[5:13]}").text:
        assert ("ambiguous" in refusal, first in refusal, twin in refusal) == (True, True, True)
    assert [get(f"/v1/snapshots/{each}").status_code for each in (first, first[5:8])] == [200, 404]
