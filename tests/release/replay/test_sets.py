"""Runs on what other services make: live traffic, snapshots and people's grades."""

from datetime import timedelta

import pytest

from casemill.demo.engine import Reply, scripted_engine
from casemill.lib.errors import Forbidden
from casemill.platform.settings.settings import Settings
from casemill.release.replay.tables.shadows import latest_batches
from casemill.review.curation.tables.snapshots import trust_in
from casemill.review.labeling.tables.outputs import BlindOutput
from tests.support.browser import console_page
from tests.support.labeling import Person
from tests.support.replay import (
    add_samples,
    add_snapshot,
    add_traffic,
    ended,
    engine_file,
    replayed,
    results,
    start,
    verdict,
)
from tests.support.rows import chat


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", labeling={"double_share": 0})


def test_yesterday_is_drawn_from_unsampled_traffic_by_an_admins_engine_only(casemill):
    add_traffic(casemill, ["a", "b"], started_at=casemill.clock() - timedelta(days=1))
    add_traffic(casemill, ["today"])
    with scripted_engine(lambda request: "It ships tomorrow.") as engine:
        with pytest.raises(Forbidden):
            start(casemill.as_role("release"), engine_file(engine), set="yesterday")
        run = replayed(casemill.api, engine_file(engine), set="yesterday")
    assert {row["request_id"]: row["status"] for row in results(casemill.api, run)} == {
        "a": "passed",
        "b": "passed",
    }


def test_people_grade_a_rubric_blind_and_a_regrade_calls_no_engine(casemill):
    expectations = {
        "rubric": {"required": [{"type": "rubric", "text": "Is polite"}]},
        "phrase": {"required": [{"type": "phrase", "text": "tomorrow"}]},
        "empty": {},
    }
    add_snapshot(casemill, expectations, "holdout", dict.fromkeys(expectations, "critical"))
    with scripted_engine(lambda request: "Soon, thank you.") as engine:
        run = replayed(casemill.api, engine_file(engine), set="snap:holdout")
    states = {row["case_id"]: (row["status"], row["critical"]) for row in results(casemill.api, run)}
    assert states == {
        "rubric": ("evaluator_failed", False),
        "phrase": ("failed", True),
        "empty": ("invalid", False),
    }
    exposure = trust_in(casemill.store, "snap")
    assert (len(engine.requests), exposure.holdout_runs, exposure.holdout_views) == (2, 1, 1)

    assert "Queued 2" in casemill.cli("runs", "review", run["run_id"]).out
    assert "scripted" not in str(casemill.store.where(BlindOutput))
    for _ in range(2):
        Person(casemill, "ada").label_next("pass")
    [again] = casemill.cli("regrade", run["run_id"], "--json").rows
    assert again["regrade_of"] == run["run_id"]
    assert again["candidate"]["statuses"] == {"passed": 1, "failed": 1, "invalid": 1}
    assert casemill.cli("regrade", run["run_id"], "--json").rows[0]["run_id"] == again["run_id"]


def test_the_plan_warns_of_a_forbidden_check_that_the_run_then_cannot_exercise(casemill):
    look_up, refund = ({"type": "tool_call", "name": name} for name in ("get_order", "issue_refund"))
    add_snapshot(casemill, {"careful": {"required": [look_up], "forbidden": [refund]}})
    with scripted_engine(lambda request: Reply(None, [("get_order", {})])) as engine:
        plan = casemill.api.post("/v1/runs/plan", {"set": "snap", "candidate": engine_file(engine)})
        run = replayed(casemill.api, engine_file(engine), set="snap")
    assert "forbidden checks cannot pass" in str(plan["warnings"])
    assert "not exercised: stopped at get_order" in casemill.cli("runs", "results", run["run_id"]).out
    assert verdict(casemill.api, run) == "INCOMPLETE"


@pytest.mark.trial
def test_a_shadow_mirrors_live_traffic_once_and_within_its_limit(casemill):
    with scripted_engine(lambda request: "It ships tomorrow.") as engine:
        wanted = {"name": "next", "engine": engine_file(engine), "share": "100%", "max_per_day": 3}
        shadow_id = casemill.api.post("/v1/shadows", wanted)["shadow_id"]
        add_traffic(casemill, ["imported"], origin="import")
        add_traffic(casemill, list("abcde"))
        casemill.clock.advance(minutes=3)
        casemill.tick()
        casemill.tick()
        [batch] = latest_batches(casemill.store, shadow_id, 9)
        assert {row["request_id"] for row in results(casemill.api, ended(casemill.api, batch))} < set("abcde")
        casemill.tick()
    assert latest_batches(casemill.store, shadow_id, 9) == [batch]
    assert "100.0% of 3" in casemill.cli("shadow", "list").out
    assert casemill.http.get(f"/runs/shadows/{shadow_id}").text.count('class="figure"') == 3
    assert "after 3 requests" in casemill.cli("shadow", "stop", "next").out


@pytest.mark.trial
def test_pages_show_markup_as_text_and_hide_a_blind_runs_configuration(casemill):
    add_samples(casemill, [chat()])
    with scripted_engine(lambda request: "<b>Bananas</b>") as engine:
        run = replayed(casemill.api, engine_file(engine, model="secret-model"), policy={"blind": True})
    with console_page(casemill) as page:
        page.goto("/runs")
        seen = page.content()
        for name in (run["run_id"][:12], "smp_"):
            page.locator("td", has_text=name).get_by_role("link").press("Enter")
            page.wait_for_url(f"**/{name}*")
            seen += page.content()
        assert "<b>Bananas</b>" in page.inner_text("main")
    for command in ("show", "results"):
        seen += casemill.cli("runs", command, run["run_id"], "--json").out
    assert "secret-model" not in seen
