import json
import re
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from casemill.traffic.drift.alert_text import affected_text, rise_text
from casemill.traffic.drift.evidence.error_names import may_be_named
from casemill.traffic.drift.evidence.examples import example_keys
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.drift.tables.alerts import find_alert
from casemill.traffic.drift.tables.clocks import Clocks, WrongClock
from casemill.traffic.redaction.tables.feedback import FeedbackRow
from tests.support.drift_traffic import Mood
from tests.traffic.drift.alerts.incidents import HOUR, every


def rows_at(casemill, address):
    return map(json.loads, casemill.http.get(address).raise_for_status().text.splitlines())


def listed(casemill, alert):
    """The requests behind the alert's link, which the console's page counts alike."""
    ids = {row["request_id"] for row in rows_at(casemill, f"/v1{alert.requests_path}")}
    shown = re.sub(r"<[^>]+>|\s+", " ", casemill.http.get(alert.requests_path).text)
    assert re.search(rf"\b{len(ids):,} +requests?\b", shown)
    return ids


def compared(casemill, alert):
    assert casemill.http.get(alert.compare_path).is_success
    (summary,) = rows_at(casemill, f"/v1/summary?{urlsplit(alert.compare_path).query}")
    return {row["value"]: row["requests"] for row in summary["slices"]}


def ids(rows):
    return {row.request_id for row in rows}


# The levels before and after, the fields of a request that shows the move, and those of one that does not.
# fmt: off
SHOWN_BY = {
    "error": ((0.01, 0.5), {"error": "Timeout"}, {}),
    "refusal": ((0.5, 0.1), {"refused": False}, {"refused": True}),
    "repetition": ((0, 0.5), {"repetitive": True}, {"repetitive": False}),
    "invalid_json": ((0, 0.5), {"json_valid": False}, {}),
    "citation": ((0.9, 0.2), {"cited": False}, {}),
    "cache_hit": ((0.9, 0.2), {"cached_tokens": 0}, {"cached_tokens": 9}),
    "personal_data": ((0.1, 0.6), {"findings": {"EMAIL": 1}}, {}),
    "safety_block": ((0, 0.5), {"safety_blocked": True}, {}),
    "low_rating": ((0.1, 0.6), {}, {}),
    "friction": ((0.1, 0.6), {}, {}),
    "tool_failure": ((0, 0.5), {"tools": ("a",), "failed_tools": ("a",)}, {"tools": ("a",)}),
    "tool_arguments": ((0, 0.5), {"tools": ("a",), "malformed_tools": ("a",)}, {"failed_tools": ("a",)}),
    "language": ((0.1, 0.6), {"language": "it"}, {"language": "en"}),
    "tool_mix": ((0.6, 0.1), {"tools": ("a",)}, {"tools": ("a", "it")}),
    "finish_reason": ((0.1, 0.6), {"finish_reason": "it"}, {"finish_reason": "stop"}),
    "input_length": ((900, 100), {"input_tokens": 120}, {"input_tokens": 800}),
    "input_length_chars": ((100, 900), {"input_chars": 800}, {"input_chars": 800, "input_tokens": 5}),
    "output_length": ((900, 100), {"output_tokens": 120}, {"output_tokens": 0, "error": "Timeout"}),
    "output_length_chars": ((100, 900), {"output_chars": 800}, {"output_chars": 120}),
    "latency": ((800, 4000), {"latency_ms": 3500}, {"latency_ms": 900}),
    "first_token": ((80, 400), {"first_token_ms": 350}, {}),
    "cost": ((0.00001, 0.00009), {"cost_usd": 0.00008}, {"cost_usd": 0.00001}),
}
# fmt: on
FEEDBACK = {
    "safety_block": ("safety_block", 1, 0),
    "low_rating": ("task_success", 0, 1),
    "friction": ("handoff", 1, 0),
}


def feedback(request, type_, value):
    at = request.started_at
    return FeedbackRow(
        feedback_id=f"f-{request.request_id}",
        target=request.request_id,
        type=type_,
        origin="live",
        value=value,
        given_at=at,
        arrived_at=at,
    )


@pytest.mark.trial
def test_the_link_the_count_and_the_examples_are_the_requests_that_show_each_signal(casemill, scene):
    of_requests = {name for name, signal in SIGNALS.items() if signal.sql}
    assert set(SHOWN_BY) == of_requests
    for name, (levels, showing, other) in SHOWN_BY.items():
        scene.send(-5, 0, 2, tenant=name, **showing)
        scene.send(0, 10, 2, tenant="another", **showing)
        wanted, others = (
            scene.send(0, 10, 4, tenant=name, **showing),
            scene.send(0, 10, 3, tenant=name, **other),
        )
        if name in FEEDBACK:
            type_, bad, good = FEEDBACK[name]
            if showing:
                wanted.append(others.pop())
            rows = [feedback(each, type_, bad) for each in wanted[bool(showing) * 2 :]]
            casemill.store.insert([*rows, feedback(others[0], type_, good)])
        category = "it" * (SIGNALS[name].kind == "mix")
        alert = scene.alert(name, f"tenant={name}", levels=levels, category=category, state=None)
        assert listed(casemill, alert) == ids(wanted), name
        assert (alert.affected.requests, alert.affected.among) == (len(wanted), 7), name
        keys = example_keys(scene.context, alert, 10)
        assert len(keys) == alert.affected.sessions, name
        assert set(keys) <= {each.trace_key for each in wanted}, name


@pytest.mark.trial
def test_odd_names_of_slices_are_found_as_they_are(casemill, scene):
    names = ["*", 'a "b", error=* or <i>', " it's=1 & 100%+", "租户#1\\"]
    sent = {name: scene.send(0, 10, 3, tenant=name, error="Timeout") for name in names}
    for name in names:
        alert = scene.alert("error", f"tenant={name}")
        assert (listed(casemill, alert), alert.affected.requests) == (ids(sent[name]), 3)
    unsayable = scene.alert("error", "attributes.a<b=c")
    assert (unsayable.affected, casemill.http.get(unsayable.requests_path).status_code) == (None, 200)


def test_a_tenants_calls_of_one_tool_are_counted_and_compared(casemill, scene):
    calls = {"tenant": "acme", "tools": ("refund", "search")}
    scene.send(-30, 0, 200, **calls, failed_tools=every(20, ("search",), ()))
    scene.send(-30, 10, 100, tenant="birch", tools=("refund",), failed_tools=("refund",))
    scene.send(0, 10, 10, **calls, failed_tools=("search",))
    failed = scene.send(0, 10, 40, **calls, failed_tools=("refund",), user_id=lambda n: f"u{n % 5}" * (n > 1))
    alert = scene.alert("tool_failure", "tenant=acme", overlaps=("tool=refund",))
    assert alert.summary.endswith("in tenant=acme and tool=refund")
    assert listed(casemill, alert) == ids(failed)
    assert compared(casemill, alert) == {"before": 200, "after": 50}
    assert affected_text(alert) == "40 of 50 requests, 20 sessions, at least 5 users"
    assert rise_text(alert.rose[0]) == "Failed calls of refund: 0% to 80% of requests"


def test_an_alert_about_a_version_names_the_tenant_that_it_hit(scene):
    scene.send(-30, 10, 100, tenant="birch")
    scene.send(0, 10, 40, tenant="acme", prompt_version="v8", error="Timeout")
    assert scene.alert("error", "prompt_version=v8").affected.tenants == ("acme",)
    assert scene.alert("error", "tenant=acme").affected.tenants == ()


def test_errors_that_rose_are_named_unless_a_name_could_be_personal(casemill, scene):
    scene.send(-30, 10, 400, app="calm", error=every(10, "Timeout"))
    scene.send(-30, 0, 300)
    scene.send(0, 10, 60, error="RateLimitError", session_id="")
    scene.send(0, 10, 20, error="Quillon_Barrowe", session_id="")
    alert = scene.alert()
    assert [(each.name, each.requests_before, each.requests_after) for each in alert.rose] == [
        ("RateLimitError", 0, 60),
        (None, 0, 20),
    ]
    assert "Quillon" not in alert.model_dump_json()
    assert alert.apps == ("shop",)
    assert affected_text(alert) == "90 of 180 requests, at least 10 sessions, users unknown (no user ids)"


@pytest.mark.parametrize(
    ("kind", "sessions", "users", "named"),
    [
        *((kind, 1, 0, True) for kind in ("429", "APITimeoutError", "context_length_exceeded", "HTTP_503")),
        *((kind, 50, 0, False) for kind in ("error", "Barrowe", "h_" + "0a" * 16, "my card was stolen")),
        ("barrowe_not_found", 50, 1, False),
        ("ledger_unavailable", 50, 0, True),
        ("E7731", 12, 12, True),
    ],
)
def test_which_kinds_of_error_may_be_named(kind, sessions, users, named):
    assert may_be_named(kind, sessions, users) == named


def test_a_new_version_arrived_in_the_affected_traffic_near_the_onset_and_carries_the_move(casemill, scene):
    def blamed(app, *stretches):
        for start, end, total, model, failing in stretches:
            scene.send(start, end, total, app=app, model=model, error=every(failing, "Timeout"))
        return scene.alert("error", f"app={app}").new_versions

    calm = (-60, 0, 120, "old", 100)
    assert blamed("deployed", calm, (0, 10, 60, "new", 2)) == ("model=new",)
    assert blamed("canary", calm, (0, 10, 90, "old", 100), (1, 10, 20, "new", 1)) == ("model=new",)
    assert blamed("minutes_old", (-4, 0, 60, "old", 100), (0, 10, 60, "new", 2)) == ("model=new",)
    assert blamed("only_version", (-4, 0, 60, "new", 100), (0, 10, 60, "new", 2)) == ()
    assert blamed("few", calm, (0, 10, 100, "old", 2), (0, 10, 11, "new", 1)) == ()
    assert blamed("outage", calm, (0, 10, 30, "old", 2), (0, 10, 90, "new", 2)) == ()
    assert (
        blamed("long_before", (-120, -50, 99, "old", 100), (-50, 0, 99, "new", 100), (0, 10, 60, "new", 2))
        == ()
    )
    assert blamed("nightly", (-1440, -1400, 60, "new", 100), calm, (0, 10, 60, "new", 2)) == ()
    assert blamed("elsewhere", calm, (0, 10, 60, "old", 2)) == ()


def test_a_slice_that_is_a_new_version_is_compared_with_the_others(casemill, scene):
    scene.send(-60, 10, 140, model="old")
    failed = scene.send(0, 10, 20, model="new", error="Timeout")
    alert = scene.alert("error", "model=new")
    assert (alert.new_versions, alert.rose[0].name) == (("model=new",), "Timeout")
    assert (listed(casemill, alert), compared(casemill, alert)) == (ids(failed), {"old": 140, "new": 20})
    assert scene.alert("error", "model=old").new_versions == ()


def test_an_imports_link_leaves_out_other_files_of_the_same_dates(casemill, scene):
    def file(arrival):
        return scene.send(0, 10, 6, origin="import", arrived_at=scene.at(arrival), error="Timeout")

    _, own, _ = file(11), file(12), file(13)
    alert = scene.alert(traffic={"origin": "import", "arrived": (scene.at(11), scene.at(12))})
    assert (listed(casemill, alert), compared(casemill, alert)["after"]) == (ids(own), 6)


def test_the_requests_of_a_wrong_clock_are_found_at_the_times_that_they_carry(casemill, scene):
    late = scene.send(-180, -170, 8, error="Timeout", arrived_at=lambda n: scene.at(n + 1))
    clock = WrongClock(app="shop", since=scene.at(-60), behind_seconds=3 * 3600, bound_seconds=1200)
    assert listed(casemill, scene.alert(traffic={"clocks": Clocks((clock,))})) == ids(late)


def test_the_hourly_path_keeps_only_an_overlap_that_holds_the_move(scene):
    scene.send(-60, 0, 100, tenant="acme", language="de", model="small")
    scene.send(0, 10, 60, tenant="acme", language=every(2, "de", "en"), model="small", error="Timeout")
    alert = scene.alert("error", "tenant=acme", overlaps=("language=de", "model=small"), path="hourly")
    assert (alert.overlaps, alert.affected.requests) == (("model=small",), 60)
    assert alert.summary.endswith("in tenant=acme, mostly in model=small")


def test_a_changed_headline_is_in_the_history_once_and_the_samples_follow(casemill, scene):
    scene.send(0, 4, 20, latency_ms=5000, text=True)
    failed = scene.send(4, 10, 20, latency_ms=100, error="Timeout", text=True)
    name = scene.alert("latency", levels=(800, 5000), until=3).alert_id
    assert [
        each.state
        for each in scene.alert("latency", name=name, levels=(800, 5100), until=4, state=None).history
    ] == ["page"]
    for _ in range(2):  # as after a crash
        writer = scene.writer()
        for until, after in ((6, 0.4), (10, 0.5)):
            scene.describe(writer, name, "error", levels=(0.01, after), until=until)
        scene.describe(writer, name, "latency", levels=(800, 5000), until=5, path="hourly")
        outcome = writer.outcome()
        scene.context.pipeline.commit("drift", outcome)
        drawn = [key for event in outcome.events for key in event.trace_keys]
        assert set(drawn) <= {each.trace_key for each in failed}
    casemill.settle()
    alert = find_alert(casemill.store, name)
    _, change = alert.history
    assert (alert.state, change.state, change.window_end) == ("page", "headline", scene.at(6))
    assert re.fullmatch("Now “Error rate rose.*”. It was “Latency rose.*”.", change.why)
    assert len(list(rows_at(casemill, f"/v1/draws?source={name}"))) == 10


def test_a_long_incident_is_not_counted_again_every_few_seconds(scene):
    scene.send(0, 10, 100, error="Timeout")
    name = scene.alert(until=9).alert_id
    soon, later = (scene.alert(name=name, until=until, state=None) for until in (9.25, 9.5))
    assert (soon.affected.requests, soon.filter.until, soon.last_seen_at) == (90, scene.at(9), scene.at(9.25))
    assert later.affected.requests == 95
    assert scene.alert(name=name, until=9.6, state="resolved").affected.requests == 96


@pytest.mark.trial
def test_an_imported_incident_is_counted_over_all_of_its_windows(casemill, feeder):
    calm = Mood(40, shares={"model": {"old": 1}})
    feeder.imported([calm] * 8 + [replace(calm, rates={"error": 0.6}, shares={"model": {"new": 1}})] * 20)
    alert = find_alert(casemill.store, next(a["alert_id"] for a in feeder.alerts() if a["signal"] == "error"))
    assert alert.filter.until - alert.filter.since == 20 * HOUR
    assert len(listed(casemill, alert)) == alert.affected.requests > 350
    assert alert.new_versions == ("model=new",)


def test_the_failures_of_another_incident_are_not_listed_as_what_rose(scene):
    scene.onset -= HOUR
    scene.send(-60, 60, 600, latency_ms=900)
    scene.send(0, 60, 120, error="Timeout")
    scene.send(40, 50, 100, error="503")

    def rose(signal, **evidence):
        return {each.name for each in scene.alert(signal, until=60, **evidence).rose}

    assert rose("latency", levels=(800, 4000)) == {"Timeout"}
    assert rose("error") == {"Timeout", "503"}
    assert rose("topic", category="7") == set()


def test_a_new_version_is_compared_within_its_application(casemill, scene):
    scene.send(-60, 10, 700, app="reader", prompt_version="r1")
    scene.send(-60, 0, 100, prompt_version="old", tools=("refund",))
    refused = scene.send(0, 10, 40, prompt_version="new", tools=("refund",), refused=True)
    alert = scene.alert("refusal", "prompt_version=new")
    assert (listed(casemill, alert), compared(casemill, alert)) == (ids(refused), {"old": 100, "new": 40})
    assert alert.rose == ()


def test_the_examples_have_the_error_that_rose_and_not_the_usual_one(scene):
    scene.send(-60, 10, 1400, error=every(4, "Timeout"))
    limited = scene.send(0, 10, 30, error="RateLimitError")
    assert set(example_keys(scene.context, scene.alert(), 10)) < {each.trace_key for each in limited}


def test_a_silence_links_to_the_last_requests_that_came(casemill, scene):
    last = scene.send(-10, 0, 6)
    assert listed(casemill, scene.alert("volume", "app=shop", levels=(10, 0), silent=True)) == ids(last)
