import html
import re
from datetime import datetime
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest

from casemill.review.judges.tables.scores import ScoredFrame, ScoreRow
from casemill.traffic.assembly.public import version_marks
from tests.support.browser import console_page
from tests.support.compared_traffic import DEPLOY, START, ratings, sessions
from tests.support.framework_traces import FRAMEWORKS
from tests.support.rows import request_row
from tests.support.sampled_traffic import draws, feedback, imported, label, requests

ROWS = sessions(600)
SINCE = min(row.started_at for row in ROWS if row.model == "new")


def summary(casemill, *options, token=None):
    printed = casemill.cli("requests", "summary", "--json", *options, token=token)
    assert printed.code == 0, printed.err
    return {row["slice"]: row for row in printed.rows}


def listed(casemill, **query):
    return len(casemill.http.get("/v1/requests", params=query).raise_for_status().text.splitlines())


@pytest.mark.trial
def test_two_models_are_compared_since_a_deploy(casemill):
    casemill.store.insert([*ROWS, *ratings(ROWS)])
    assert version_marks(casemill.store, "shop") == [(SINCE, "model=new", "new")]
    assert version_marks(casemill.store, "another") == []

    rows = summary(casemill, "--by", "model", "--since", SINCE.isoformat())
    assert rows["model=old"]["is_reference"]
    assert summary(casemill, "--by", "model", "--reference", "new")["model=new"]["is_reference"]
    lone = casemill.cli("requests", "summary", "--at", SINCE.isoformat(), "--since", SINCE.isoformat())
    assert "an earlier --since" in lone.err

    assert set(rows) == {"model=old", "model=new"}
    for name, row in rows.items():
        own = [each for each in ROWS if f"model={each.model}" == name and each.started_at >= SINCE]
        costs = [each.cost_usd for each in own if each.cost_usd is not None]
        assert (row["requests"], row["sessions"]) == (len(own), len({each.session_id for each in own}))
        assert row["error_rate"] == pytest.approx(np.mean([bool(each.error) for each in own]))
        p95 = np.percentile([each.latency_ms for each in own], 95)
        assert row["p95_latency_ms"] == pytest.approx(p95, rel=0.002)
        assert row["input_tokens"] == sum(each.input_tokens for each in own)
        assert (row["cost_usd"], row["priced_requests"]) == (pytest.approx(sum(costs)), len(costs))
        assert (row["pass_rate"], row["pass_rate_note"]) == (
            None,
            "No random sample of these has a label yet.",
        )
    gaps = {name: each["difference"] for name, each in rows["model=new"]["measures"].items()}
    assert all(gaps[name]["low"] > 0 for name in ("error_rate", "p50_latency_ms", "mean_cost_usd"))
    assert all(
        gaps[name]["low"] < 0 < gaps[name]["high"] for name in ("mean_input_tokens", "good_feedback_rate")
    )
    assert (
        "model=new against model=old: error rate +"
        in casemill.cli("requests", "summary", "--by", "model").out
    )

    around = summary(casemill, "--at", DEPLOY.isoformat(), "--where", "tenant=delta")
    assert [(name, row["cost_usd"]) for name, row in around.items()] == [
        ("period=before", None),
        ("period=after", None),
    ]
    for by in ("tool", "error", "attributes.plan", "refused", "agent"):
        for row in summary(casemill, "--by", by, "--where", "feedback=any").values():
            query = {name: value for name, value in row["selection"].items() if value}
            assert listed(casemill, **query) == row["requests"], row["slice"]
    assert listed(casemill, where="feedback=bad") == summary(casemill)[None]["bad_feedback"] > 0
    for refused in (
        ["--by", "colour"],
        ["--by", "model", "--at", "1h"],
        ["--by", "model", "--reference", "x"],
    ):
        assert casemill.cli("requests", "summary", *refused).code == 2
    assert summary(casemill, "--by", "model", "--where", "model=none") == {}

    limited = casemill.token_for("ann", "viewer", ["acme"])
    assert list(summary(casemill, "--by", "tenant", token=limited)) == ["tenant=acme"]
    for path in ("/compare?by=tenant", "/compare/different?where=error=*"):
        assert "birch" not in casemill.client(limited).get(path).raise_for_status().text


@pytest.mark.trial
def test_tokens_and_cost_belong_to_the_model_and_agent_that_used_them(casemill):
    assert casemill.cli("run", FRAMEWORKS / "agents-chat/refund.pb").code == 0
    casemill.store.insert(
        [request_row("without-steps", model="gpt-4o", input_tokens=7, attributes={"a": "So I said no."})]
    )
    (whole,) = summary(casemill, "--where", "agent=*").values()

    models, agents = (summary(casemill, "--by", by) for by in ("model", "agent"))

    assert {
        name: (row["requests"], row["input_tokens"], row["priced_requests"]) for name, row in models.items()
    } == {
        "model=gpt-4o": (2, 207, 1),
        "model=gpt-4o-mini": (1, 100, 1),
    }
    assert sorted(row["input_tokens"] for row in agents.values()) == [7, 100, 200]
    for rows in (models, agents):
        assert sum(row["cost_usd"] or 0 for row in rows.values()) == pytest.approx(whole["cost_usd"])
    assert list(summary(casemill, "--by", "attributes.a")) == ["attributes.a="]


@pytest.mark.trial
def test_the_pass_rate_is_the_quality_estimate_for_any_selection(casemill):
    alike = {"model": "b", "other_models": ("c",), "tenant": "acme", "attributes": {"plan": "free"}}
    bad = requests("bad", 200, **alike)
    fine = requests("fine", 1500, model="a") + requests("good", 300, **alike)
    imported(casemill, bad, fine, feedback(bad), feedback(fine[:200], value=1.0))
    drawn = draws(casemill)
    label(casemill, drawn, lambda name: not name.startswith("bad"))

    def agree():
        expected = next(row for row in casemill.cli("quality", "--json").rows if row["slice"] == "model=b")
        limited = casemill.token_for(f"ann{expected['judged']}", "viewer", ["acme"])
        for row in (
            *map(summary(casemill, "--by", "model").get, ("model=b", "model=c")),
            summary(casemill, "--by", "attributes.plan")["attributes.plan=free"],
            summary(casemill, token=limited)[None],
        ):
            found = [row["measures"]["pass_rate"][name] for name in ("value", "low", "high", "count")]
            assert found == pytest.approx([expected[name] for name in ("estimate", "low", "high", "labels")])
        return expected

    assert agree()["estimate"] == pytest.approx(0.6, abs=0.05)
    frame, now, rows = drawn[0]["source_id"], casemill.clock(), {row.sample_id: row for row in bad + fine}
    scores = (
        ScoreRow(
            **rows[draw["sample_id"]].model_dump(include=set(ScoreRow.model_fields)),
            frame_id=frame,
            stratum=draw["stratum"],
            judge_id="j",
            passed=True,
            at=now,
        )
        for draw in drawn
    )
    casemill.store.insert([*scores, ScoredFrame(frame_id=frame, judge_id="j", at=now)])
    assert agree()["judged"]
    assert "selects by label" in summary(casemill, "--where", "label=fail")[None]["pass_rate_note"]


def test_a_planted_cause_comes_first_and_a_random_selection_shows_nothing(casemill):
    casemill.store.insert(row.model_copy(update={"output_chars": n % 13}) for n, row in enumerate(ROWS))

    def different(*options):
        printed = casemill.cli("requests", "different", "--json", *options)
        assert printed.code == 0, printed.err
        return printed.rows

    found = different("--where", "error=*")
    assert found[0]["condition"] == "any_model=new"
    assert found[0]["requests"] == sum(row.model == "new" for row in ROWS if row.error)
    assert {row["dimension"]: row["follows"] for row in found}.items() >= {
        "latency_ms": True,
        "model": False,
    }.items()
    assert "error" not in {row["dimension"] for row in found}
    assert different("--where", "latency_ms>2000")[0]["condition"] == "any_model=new"
    assert different("--since", DEPLOY.isoformat())[0]["condition"] == "any_model=new"
    assert (
        different("--where", "output_chars=3")
        == different("--where", "tool=search", "--where", "tenant=x")
        == []
    )
    assert different("--session", "s7") == []
    assert different() == []
    for since in ("1980-01-01", "2199-01-01"):
        casemill.http.get("/compare/different", params={"since": since}).raise_for_status()


def test_a_cause_comes_before_its_symptoms_and_nothing_is_said_twice(casemill):
    def changed(row):
        broke = row.model == "new" and row.tenant == "delta" and "search" in row.tools
        facts = {
            "attributes": {"request_model": row.model, "build": row.model},
            "refused": None if broke else False,
        }
        symptoms = {"failed_tools": ("search",), "latency_ms": 30_000, "finish_reason": ""}
        return row.model_copy(update=facts | (symptoms if broke else {}))

    stored = list(map(changed, ROWS))
    casemill.store.insert(stored)
    # The new model is the larger slice here, and still not the reference.
    models = summary(casemill, "--by", "model", "--where", "latency_ms>2000", "--since", SINCE.isoformat())
    assert [(name, row["is_reference"]) for name, row in models.items()] == [
        ("model=new", False),
        ("model=old", True),
    ]
    assert summary(casemill)[None]["tool_failure_rate"] == pytest.approx(
        np.mean([bool(row.failed_tools) for row in stored if row.tools])
    )
    for condition in ("failed_tool=search", "latency_ms>=30000"):
        rows = casemill.cli("requests", "different", "--json", "--where", condition).rows
        found = [row["condition"] for row in rows if row["dimension"] not in ("tool", "failed_tool")]
        assert found[:3] == ["any_model=new", "attributes.build=new", "tenant=delta"]
        assert not {row["dimension"] for row in rows} & {
            "refused",
            "finish_reason",
            "attributes.request_model",
        }
        assert all(row["difference"]["value"] > 0 for row in rows if row["dimension"] != "tool")


@pytest.mark.trial
def test_every_kind_of_condition_can_be_summed_up_compared_and_set_apart(casemill):
    imported(casemill, requests("bad", 60, model="b"), feedback(requests("bad", 60)), requests("fine", 60))
    assert casemill.cli("run", FRAMEWORKS / "agents-chat/refund.pb").code == 0
    casemill.store.insert(ROWS[:300])
    everything = (
        *(
            "feedback!=good",
            "feedback.rating<0.5",
            "category!=*",
            "label=none",
            "code!=*",
            "id!=x",
            "any_model=b",
        ),
        *("session!=x", "tool!=x", "refused!=*", "attributes.plan!=free", "error!=*", "model=*"),
    )
    for chosen in ({"where": "feedback=bad"}, {"where": everything}, {"search": "refund"}):
        query = chosen | {"since": "2000-01-01T00:00"}
        count = listed(casemill, **query)
        found = casemill.http.get("/v1/differences", params=query).raise_for_status().json()
        assert found["requests"] == count > 0
        assert found["departures"] or count == 1
        (row,) = casemill.http.get("/v1/summary", params=query).raise_for_status().json()["slices"]
        assert row["requests"] == count
        for path, more in (
            ("/compare", {"by": "model"}),
            ("/compare", {"at": "1h"}),
            ("/compare/different", {}),
        ):
            casemill.http.get(path, params=query | more, follow_redirects=True).raise_for_status()


@pytest.mark.trial
def test_a_person_compares_two_models_since_a_deploy_in_the_browser(casemill):
    casemill.store.insert([*ROWS, *ratings(ROWS), request_row("odd", model='<b>"odd"</b>', started_at=START)])
    for path in ("/compare?by=model&since=all", "/compare/different?where=error=*"):
        links = re.findall(r'href="/requests\?([^"]*)">([\d,]+)<', casemill.http.get(path).text)
        assert len(links) > 5
        for query, number in set(links):
            pairs = [pair for pair in parse_qsl(html.unescape(query)) if pair != ("since", "all")]
            assert len(casemill.http.get("/v1/requests", params=pairs).text.splitlines()) == int(
                number.replace(",", "")
            )

    with console_page(casemill) as page:
        page.goto("/compare")
        assert page.locator(".totals").get_by_text('<b>"odd"</b>').count() == 1
        assert page.locator(".over-time .version").count() == 3
        page.get_by_text("Each model since then").click()
        page.wait_for_url("**by=model**")
        assert page.locator("#error_rate .change.bad").count() == 1
        around = page.get_by_role("link", name="Before and after").get_attribute("href")
        assert ">before</th>" in casemill.http.get(around).text

        chart, hint = page.locator(".over-time .figure").first, page.locator(".chart-hint")
        chart.hover()
        assert re.search(r"UTC\s+(old|new): \d+", hint.inner_text())
        box = chart.bounding_box()
        page.mouse.move(box["x"] + box["width"] * 0.4, box["y"] + 60)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 0.8, box["y"] + 60, steps=3)
        page.mouse.up()
        page.wait_for_url("**until=**")
        dragged = dict(parse_qsl(urlsplit(page.url).query))
        assert dragged["by"] == "model"
        assert SINCE < datetime.fromisoformat(dragged["since"]) < datetime.fromisoformat(dragged["until"])

        for key in ("ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight"):
            chart.press(key)
        assert hint.is_visible()
        with page.expect_navigation():
            chart.press("Enter")
        assert dragged["until"] > dict(parse_qsl(urlsplit(page.url).query))["until"]
