"""Several candidates on one snapshot."""

import json
from xml.etree import ElementTree

import pytest

from casemill.demo.engine import scripted_engine
from casemill.lib.errors import Conflict, Forbidden
from casemill.platform.tables.access import AuditRow
from casemill.release.gate.candidates import ranking
from casemill.release.gate.imported import gather
from casemill.release.gate.verdict import Evidence, judge
from casemill_contracts.policy import Policy
from casemill_contracts.report import Configurations
from casemill_contracts.results import ResultRecord
from tests.support.browser import console_page
from tests.support.replay import SAYS_TOMORROW, add_snapshot, engine_file, replayed
from tests.support.results import pairs


def ranked(**rows_by_label):
    found = []
    for label, rows in rows_by_label.items():
        cases = gather([ResultRecord.model_validate(row) for row in rows], "old", "new")
        evidence = Evidence(cases, Configurations(baseline="old", candidate="new"), "")
        found.append(ranking.compared(label, judge(evidence, Policy()), evidence, len(rows_by_label)))
    return ranking.ranked(found)


def test_vetoes_come_before_cost_and_an_unknown_cost_is_not_the_lowest():
    vetoed = [row | {"critical": not row["passed"]} for row in pairs(300, loss=1, cost=0.001)]
    first, second, last = ranked(A=vetoed, B=pairs(300, gain=5, cost=0.03), C=pairs(300, loss=1, cost=0.02))
    assert [(each.label, each.recommended) for each in (first, second, last)] == [
        ("C", True),
        ("B", False),
        ("A", False),
    ]
    assert (second.behind[:13], last.behind[:17]) == ("It costs 0.03", "Critical failures")
    assert ranked(A=pairs(300, loss=1), B=pairs(300, cost=9))[0].label == "B"


def test_latency_is_a_reason_only_where_it_breaks_a_tie():
    quick, slow, dear = ranked(
        A=pairs(300, cost=1, latency_ms=10),
        B=pairs(300, cost=1, latency_ms=20),
        C=pairs(300, cost=2, latency_ms=5),
    )
    assert slow.behind.startswith("Its p95 latency")
    assert ranking.why_behind(quick, dear, priced=True) == ""


def test_a_narrow_pass_does_not_survive_being_one_of_several_and_a_fail_stays():
    narrow, other, worse = ranked(A=pairs(80), B=pairs(80, loss=1), C=pairs(80, loss=5))
    assert (narrow.own_verdict, narrow.verdict, narrow.recommended) == ("PASS", "INCONCLUSIVE", False)
    assert narrow.behind.startswith("It passes alone, but not as one of 3")
    assert (other.verdict, worse.verdict, worse.paired.high > 0) == ("INCONCLUSIVE", "FAIL", True)


@pytest.mark.trial
def test_candidates_are_compared_blind_chosen_and_then_revealed(casemill):
    cases = {f"case_{i}": SAYS_TOMORROW for i in range(6)}
    add_snapshot(casemill, cases, tiers={"case_3": "critical"})
    add_snapshot(casemill, {"another": SAYS_TOMORROW}, name="later")

    def script(request):
        slips = request["model"] == "model-reckless" and "case_3" in json.dumps(request["messages"])
        return "Never." if slips else "It ships tomorrow."

    with scripted_engine(script) as engine:

        def run(model, price=1, **options):
            candidate = engine_file(engine, model=f"model-{model}", input_price=price, output_price=price)
            return replayed(casemill.api, candidate, **{"set": "snap", "policy": "known-bugs"} | options)[
                "run_id"
            ]

        runs = [run("dear", 9), run("thrifty", 2), run("reckless", 1)]
        unfair = {"different snapshots": run("x", set="later"), "differ in margin": run("x", policy={})}
    casemill.settle()
    for cause, other in (unfair | {"given twice": runs[0]}).items():
        refused = casemill.cli("runs", "compare", runs[0], other)
        assert (refused.code, cause in refused.err) == (2, True)

    blind = casemill.cli("runs", "compare", *runs, "--blind", "--json")
    assert [(row["verdict"], row["recommended"], row["critical"]) for row in blind.rows] == [
        ("PASS", True, 0),
        ("PASS", False, 0),
        ("FAIL", False, 1),
    ]
    thrifty, dear, reckless = (row["label"] for row in blind.rows)
    printed = casemill.cli("runs", "compare", *(run[:12] for run in reversed(runs)), "--blind").out
    assert f"Recommended: {thrifty}" in printed
    grid = casemill.cli("runs", "compare", *runs, "--blind", "--cases", "--json")
    assert (grid.rows[0]["case_id"], grid.rows[0]["cells"][reckless]["critical"], len(grid.rows)) == (
        "case_3",
        True,
        6,
    )
    choice = {"run_ids": runs, "blind": True, "reason": "Cheapest"}
    with pytest.raises(Conflict, match="ruled out"):
        casemill.api.post("/v1/candidates/choices", choice | {"chosen": reckless})
    with pytest.raises(Forbidden):
        casemill.as_role("viewer").post("/v1/candidates/choices", choice | {"chosen": thrifty})
    opened = casemill.api.get("/v1/candidates/comparison", run_ids=runs)["revision"]

    with console_page(casemill, "owner", "release") as page:
        page.goto("/runs/compare?snapshot=snap")
        page.get_by_role("button", name="Compare blind").click()
        page.get_by_text(f"Candidate {thrifty} is recommended").wait_for()
        assert not any(
            "model-" in text or "rpt_" in text for text in (blind.out, printed, grid.out, page.content())
        )
        page.get_by_label(f"Candidate {dear}").check()
        page.get_by_label("Reason").fill("<b>More polite</b>, says ann@example.org")
        for answer in "Not saved yet", "model-dear was chosen":  # the first shows what redaction will take
            page.get_by_role("button", name="Record and reveal the names").click()
            page.get_by_text(answer).wait_for()
        assert "<b>More polite</b>" in page.locator("main").inner_text()
        page.get_by_role("link", name="Add it as a release").click()
        assert page.locator("[name=report] option:checked").inner_text().startswith("model-dear: PASS")

    with pytest.raises(Conflict, match="has changed"):
        casemill.api.post("/v1/candidates/choices", choice | {"chosen": "none", "revision": opened})
    for _ in range(2):
        again = casemill.cli("runs", "compare", *runs, "--choose", "none", "--reason", "Wait")
    assert "Chosen: none" in again.out
    last, first = casemill.cli("runs", "choices", "--json").rows
    assert [(each["chosen"], each["blind"]) for each in (first, last)] == [(dear, True), ("none", False)]
    lost = {each["candidate"]: each["why_lost"][:17] for each in first["candidates"]}
    assert lost == {
        "model-dear": "",
        "model-thrifty": "Its figures were ",
        "model-reckless": "Critical failures",
    }
    assert "ann@example.org" not in first["reason"]
    assert "More polite" not in str(list(casemill.as_role("viewer").rows("/v1/candidates/choices")))
    assert len(casemill.store.where(AuditRow, "action = 'candidate.choose'")) == 2


def test_junit_has_a_test_for_each_case_and_only_the_words_that_may_be_read(casemill):
    add_snapshot(casemill, {"good": SAYS_TOMORROW, "bad": SAYS_TOMORROW, "empty": {}})
    add_snapshot(casemill, {"sealed": SAYS_TOMORROW}, split="holdout", name="held")
    with scripted_engine(
        lambda request: "Tomorrow." if "good" in str(request["messages"]) else "No."
    ) as engine:
        runs = [
            replayed(casemill.api, engine_file(engine), set=name, policy="known-bugs")
            for name in ("snap", "held:holdout")
        ]

    def junit(run, role):
        report = casemill.api.post("/v1/reports", {"run_id": run["run_id"]})["report_id"]
        root = ElementTree.fromstring(
            casemill.as_role(role).http.get(f"/v1/reports/{report}/report.xml").text
        )
        assert root.get("tests") == str(len(root.findall(".//testcase")))
        return {test.get("name"): [(e.tag, e.get("message")) for e in test] for test in root[1]}

    unexplained = [("failure", "Did not meet its checks")]
    assert junit(runs[0], "viewer") == {
        "good": [],
        "bad": unexplained,
        "empty": [("error", "Could not be tested")],
    }
    assert junit(runs[0], "release")["bad"] == [("failure", "Did not say “tomorrow”")]
    assert junit(runs[1], "release") == {"sealed": unexplained}
    assert {row.subject for row in casemill.store.where(AuditRow, "action = 'report.read'")} == {
        "smp_bad",
        "smp_empty",
    }
