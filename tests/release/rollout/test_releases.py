from datetime import timedelta

import pytest

from casemill.release.gate.tables import ReportRow
from casemill.review.sampling.signals import signals_of
from casemill.review.sampling.tables.draws import DrawRow
from casemill.traffic.redaction.tables.feedback import FeedbackRow
from tests.support.browser import console_page
from tests.support.labeling import send_labels
from tests.support.results import pairs
from tests.support.rows import request_row, sample_row


def report(casemill, name, loss=0, **policy):
    rows = [row | {"config": name} if row["config"] == "new" else row for row in pairs(100, loss=loss)]
    body = {"results": rows, "baseline": "old", "candidate": name, "policy": policy}
    return casemill.api.post("/v1/reports", body)["report_hash"]


@pytest.fixture
def release(casemill):
    token = casemill.token_for("owner", "release")
    return lambda *arguments, reason="planned": casemill.cli(
        "release", *arguments, "--reason", reason, token=token
    )


def ship(casemill, release, name, *states):
    assert release("add", name, "--report", report(casemill, name), "--model", name).code == 0
    assert [release("move", name, state).code for state in states] == [0] * len(states)


def states(casemill):
    return {row["name"]: row["state"] for row in casemill.api.rows("/v1/releases")}


def test_a_release_replaces_the_one_in_production_and_a_rollback_restores_it(casemill, release):
    for name in "v1", "v2":
        ship(casemill, release, name, "staged", "staged", "canary", "production")
    assert states(casemill) == {"v1": "retired", "v2": "production"}
    assert "v1: production" in release("rollback", "v2", reason="mia.li@example.com complained").out
    viewer = casemill.as_role("viewer").http
    for path in ("/v1/releases", "/v1/releases/v2", "/releases", "/releases/v2"):
        assert ("complained" in casemill.http.get(path).text, "complained" in viewer.get(path).text) == (
            True,
            False,
        )
    assert states(casemill) == {"v1": "production", "v2": "retired"}

    moves = casemill.cli("release", "history", "v2", "--json").rows
    assert [move["state"] for move in moves] == ["candidate", "staged", "canary", "production", "retired"]
    assert {(move["by"], move["report_hash"]) for move in moves} == {("owner", report(casemill, "v2"))}
    assert (moves[-1]["kind"], "mia.li" in casemill.everything_stored()) == ("rollback", False)
    assert casemill.api.get("/v1/releases/v1")["report_hash"] == report(casemill, "v1")


def test_without_a_pass_it_takes_an_override_that_expires(casemill, release):
    release("add", "v1", "--report", report(casemill, "v1", loss=2))
    assert "verdict is INCONCLUSIVE" in release("move", "v1", "staged").err
    assert release("move", "v1", "staged", "--override", "0d").code == 2
    assert "Overridden until" in release("move", "v1", "staged", "--override", "2d").out
    assert release("move", "v1", "canary").code == 2
    casemill.clock.advance(days=3)
    assert "EXPIRED" in casemill.cli("release", "list").out
    assert "override expired" in casemill.http.get("/releases").text
    assert release("move", "v1", "staged", "--report", report(casemill, "v1")).code == 0
    assert casemill.api.get("/v1/releases/v1")["override_until"] is None


def test_moves_without_proper_grounds_are_refused(casemill, release):
    ship(casemill, release, "v1", "staged")
    for printed, complaint in (
        (release("move", "v1", "production"), "skip canary"),
        (release("move", "v1", "candidate"), "rollback"),
        (release("move", "v1", "canary", "--report", report(casemill, "v9")), "another configuration"),
        (release("move", "v1", "canary", "--report", "0" * 64), "No report"),
        (release("move", "v1", "canary", reason=" "), "reason"),
        (release("add", "v1", "--report", report(casemill, "v1")), "already"),
        (release("add", "v3", "--report", report(casemill, "v3", blind=True)), "still blind"),
        (release("rollback", "v7"), "No release"),
    ):
        assert (printed.code, complaint in printed.err) == (2, True)
    assert states(casemill) == {"v1": "staged"}


def live_traffic(casemill):
    """100 sessions of 3 requests for each version. v2 errs in 30 of them, and is twice as quick."""
    at, rows, labels = casemill.clock(), [], []
    for version, session, turn in ((v, s, t) for v in ("v1", "v2") for s in range(100) for t in range(3)):
        request = request_row(
            f"{version}-{session}-{turn}",
            session_id=f"{version}-{session}",
            model=version,
            started_at=at,
            latency_ms=(800 if version == "v1" else 400) + session,
            input_tokens=90,
            output_tokens=10,
            error="Timeout" if version == "v2" and session < 30 else None,
        )
        rows.append(request)
        if turn == 0 and session < 40:
            # Half of the draws stand for nine times as much traffic, and those all pass.
            common = session < 20
            ids = request.model_dump(include={"sample_id", "request_id", "trace_key", "started_at"})
            frame = {"purpose": "estimate", "source_kind": "frame", "source_id": "f", "stratum": f"s{common}"}
            chance = 0.1 if common else 0.9
            rows.append(
                DrawRow(**ids, **frame, draw_id=request.request_id, inclusion_probability=chance, drawn_at=at)
            )
            rows.append(sample_row(request))
            labels.append((request.sample_id, "pass" if common else "fail", "a"))
            given = {"origin": "live", "given_at": at, "arrived_at": at}
            rows.append(
                FeedbackRow(feedback_id="f", target=request.request_id, type="rating", value=common, **given)
            )
    rows += [
        request_row(f"both-{v}", session_id="both", model=v, started_at=at, error="X") for v in ("v1", "v2")
    ]
    rows.append(request_row("early", model="v1", started_at=at - timedelta(hours=1), error="X"))
    casemill.commit(rows)
    send_labels(casemill, *labels)


@pytest.mark.trial
def test_a_canary_is_compared_with_production_by_session(casemill, release):
    for name, state in ("v1", "production"), ("v2", "canary"):
        ship(casemill, release, name)
        release("move", name, state, "--override", "1d")
    assert "No request has come" in casemill.http.get("/releases/v2").text
    live_traffic(casemill)

    found = casemill.api.get("/v1/releases/v2/canary")
    lines = {line["signal"]: line for line in found["lines"]}
    assert [found[key] for key in ("production", "canary_sessions", "mixed_sessions")] == ["v1", 100, 1]
    assert [lines[name]["reading"] for name in ("error", "latency_ms", "p50_latency_ms", "rating")] == [
        "worse",
        "better",
        "better",
        "no clear difference",
    ]
    assert (lines["error"]["production"]["value"], lines["error"]["canary"]["value"]) == (0, 0.3)
    assert lines["error"]["canary"]["low"] < 0.22  # 300 independent requests would give 0.25
    assert (lines["tokens"]["canary"]["value"], lines["rating"]["canary"]["value"]) == (300, 0.5)
    assert lines["pass_rate"]["canary"]["value"] == pytest.approx(0.9)
    assert lines["pass_rate"]["offline_candidate"] == 1
    printed = casemill.cli("release", "canary", "v2").out
    assert ("30.0%" in printed, "Verdict: roll back. Errors" in printed) == (True, True)
    [predicted] = casemill.api.get("/v1/release-predictions")["signals"]
    assert [predicted[key] for key in ("signal", "held", "canaries")] == ["pass_rate", 1, 1]

    # Draws that come first in the random order, and that nobody labelled.
    model = casemill.store.first(DrawRow, "stratum = 'sTrue'")
    casemill.store.insert(
        model.model_copy(update={"sample_id": request_row(f"v2-{n}-0").sample_id, "position": -1.0})
        for n in range(40, 80)
    )
    lines = {line["signal"]: line for line in casemill.api.get("/v1/releases/v2/canary")["lines"]}
    assert lines["pass_rate"]["canary"] is None

    with console_page(casemill, "owner", "release") as page:
        page.goto("/releases/v2")
        assert "worse" in page.get_by_role("row", name="Errors").inner_text()
        assert page.locator("[name=state]").input_value() == "canary"
        page.locator("[name=state]").select_option("production")
        page.get_by_label("Reason").fill("<b>looks fine</b>")
        page.keyboard.press("Enter")
        page.get_by_text("its canary's verdict is to roll back").wait_for()
        page.get_by_label("Override for").fill("1h")
        page.keyboard.press("Enter")
        page.get_by_role("cell", name="<b>looks fine</b>").wait_for()
        page.get_by_label("Why it was rolled back").fill("errors")
        page.keyboard.press("Enter")
        page.get_by_role("heading", name="v2 retired").wait_for()

        cited = report(casemill, "v3")
        page.goto("/releases")
        page.get_by_label("Name").fill("v3")
        page.locator("[name=report]").select_option(cited)
        page.get_by_label("Reason").fill("next")
        page.keyboard.press("Enter")
        page.get_by_role("heading", name="v3 candidate").wait_for()
        page.get_by_text("How its requests are recognised").click()
        page.get_by_label("Prompt version").fill("p7")
        page.keyboard.press("Enter")
        page.get_by_text("prompt version p7").wait_for()
    assert states(casemill) == {"v1": "production", "v2": "retired", "v3": "candidate"}
    assert casemill.api.get("/v1/releases/v3")["report_hash"] == cited


def test_a_version_has_its_errors_and_its_answers_under_either_of_its_models_names(casemill, canary):
    casemill.commit(
        request_row(
            f"{asked}-{n}",
            model=asked if n < errors else f"{asked}-2027-01-01",
            attributes={"request_model": asked},
            error="Timeout" if n < errors else None,
            started_at=casemill.clock(),
        )
        for asked, errors in (("v1", 1), ("v2", 3))
        for n in range(10)
    )
    for suffix in "", "-2027-01-01":
        for name in "v1", "v2":
            casemill.api.post(f"/v1/releases/{name}/traffic", {"model": name + suffix})
        lines = {line["signal"]: line for line in casemill.api.get("/v1/releases/v2/canary")["lines"]}
        assert [lines["error"][side]["value"] for side in ("production", "canary")] == [0.1, 0.3]

    casemill.api.post("/v1/releases/v2/traffic", {"model": "misspelt"})
    reason = casemill.api.get("/v1/releases/v2/verdict", share="5%")["reason"]
    assert "0 sessions of the canary and 10 of production" in reason
    assert "model=v2-2027-01-01 (7)" in reason


def test_the_canary_counts_handoffs_and_tool_failures_as_sampling_does(casemill, release):
    ship(casemill, release, "v2")
    release("move", "v2", "canary", "--override", "1d")
    at = casemill.clock()
    faults = [{"failed_tools": ("find",)}, {"malformed_tools": ("find",)}, {}, {}]
    requests = [
        request_row(f"r{n}", model="v2", started_at=at, tools=("find",), **f) for n, f in enumerate(faults)
    ]
    given = {"feedback_id": "f", "type": "handoff", "origin": "live", "given_at": at, "arrived_at": at}
    casemill.commit(
        [*requests, FeedbackRow(target="r2", value=0.2, **given), FeedbackRow(target="r3", value=1, **given)]
    )

    lines = {line["signal"]: line["canary"] for line in casemill.api.get("/v1/releases/v2/canary")["lines"]}
    signals = signals_of(casemill.context, (row.trace_key for row in requests))
    for name, count in ("tool_failure", 2), ("handoff", 1):
        assert lines[name]["value"] * 4 == sum(name in each for each in signals.values()) == count


@pytest.fixture
def canary(casemill, release):
    """v2 is a canary beside v1."""
    for name, state in ("v1", "production"), ("v2", "canary"):
        ship(casemill, release, name)
        release("move", name, state, "--override", "1d")


@pytest.mark.parametrize("asked", ["gateway", "v1"])
def test_errors_that_a_gateway_hides_keep_a_canary_from_promotion(casemill, canary, asked):
    shared = {"attributes": {"request_model": asked}, "started_at": casemill.clock()}
    casemill.commit(request_row(f"{v}-{n}", model=v, **shared) for v in ("v1", "v2") for n in range(600))
    casemill.commit([request_row("one", model=asked, error="Timeout", **shared)])
    assert casemill.api.get("/v1/releases/v2/verdict")["verdict"] == "promote"
    casemill.commit(request_row(f"lost-{n}", model=asked, error="Timeout", **shared) for n in range(99))
    advice = casemill.api.get("/v1/releases/v2/verdict")
    assert (advice["verdict"], advice["reason"][:26]) == ("continue", "100 failed requests may be")


def test_a_canary_costs_what_its_requests_cost(casemill, canary):
    casemill.commit(
        request_row(f"{model}-{n}", model=model, started_at=casemill.clock(), cost_usd=cost)
        for model, known in (("v1", 0.25), ("v2", 0.5))
        for n, cost in enumerate([None, *[known] * 10])
    )
    lines = {line["signal"]: line for line in casemill.api.get("/v1/releases/v2/canary")["lines"]}
    assert [lines["request_cost"][side]["value"] for side in ("production", "canary")] == [0.25, 0.5]


def test_a_canary_whose_report_is_damaged_can_be_rolled_back_on_its_page(casemill, canary):
    for row in casemill.store.where(ReportRow):
        earlier = row.created_at - timedelta(seconds=1)
        casemill.store.insert([row.model_copy(update={"verdict": "FAIL", "created_at": earlier})])
    page = casemill.http.get("/releases/v2").text
    assert ("damaged or missing" in page, "Record a rollback" in page) == (True, True)
