from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from casemill.traffic.drift.hourly import history
from casemill.traffic.drift.hourly.aggregate import Sums, counted
from casemill.traffic.drift.hourly.monitor import Monitor
from casemill.traffic.drift.probe import CellRequests
from casemill.traffic.drift.signals import Cell
from tests.support.drift_traffic import HOUR, START, Mood, Simulation, daily, made_up_material

MATERIAL = made_up_material()
USUAL = Mood(600)
NO_REQUESTS = mock.Mock(requests=lambda *_: CellRequests(*np.zeros((4, 0))))


def after(windows, mood=USUAL, **options):
    simulation = Simulation(MATERIAL, **options)
    assert simulation.run(windows, mood) == []
    return simulation


def states(changes):
    return [state for _, state, _ in changes]


def only(simulation):
    (evidence,) = simulation.evidence.values()
    return evidence


def judged(profiles):
    monitor = Monitor("exact", HOUR, [])
    return [
        monitor.judge(hour, START + hour * HOUR, profile, NO_REQUESTS)
        for hour, profile in enumerate(profiles)
    ]


def errors(count, requests=1000, signal="error"):
    return {Cell(signal): Sums(requests, count, count * (1 - count / requests), requests)}


@pytest.mark.parametrize(
    ("before", "later"),
    [({}, USUAL.prices), ({"small": 2e-7}, {"small": 2e-7, "large": 2e-5}), (USUAL.prices, {"large": 2e-6})],
    ids=["upgrade", "price added", "price lost"],
)
def test_requests_that_gain_or_lose_a_cost_raise_nothing(before, later):
    assert after(26, replace(USUAL, prices=before)).run(20, replace(USUAL, prices=later)) == []


def test_a_dearer_model_pages_in_dollars_although_another_has_no_price():
    simulation = after(26, replace(USUAL, prices={"large": 2e-6}))
    assert states(simulation.run(3, replace(USUAL, prices={"large": 4e-6}))) == ["warn", "page"]
    evidence = only(simulation)
    assert evidence.cell.signal == "cost"
    assert evidence.after.value == pytest.approx(2 * evidence.before.value, rel=0.1)
    assert evidence.summary((), "").startswith("Cost of a request rose from $0.002")


def test_one_incident_is_one_alert_that_warns_pages_and_resolves():
    simulation = after(24)
    simulation.run(20, replace(USUAL, longer=1.6))
    simulation.run(20, USUAL)
    assert [change[:2] for change in simulation.changes] == [(24, "warn"), (25, "page"), (46, "resolved")]
    evidence = only(simulation)
    assert (evidence.cell, evidence.cause) == (Cell("output_length"), "within")
    assert [moved.signal for moved in evidence.also] == ["latency"]
    # Twenty windows of the incident have not leaked into its reference.
    assert evidence.after.low < 1.6 * evidence.before.high
    assert 1.6 * evidence.before.low < evidence.after.high


def test_one_bad_window_warns_and_never_pages():
    simulation = after(12)
    simulation.run(1, replace(USUAL, rates={"error": 0.5}))
    simulation.run(18, USUAL)
    assert states(simulation.changes) == ["warn", "resolved"]


def test_the_narrowest_slice_is_named_though_wider_ones_move_too():
    simulation = after(12)
    simulation.run(4, replace(USUAL, rates={"tool_failure": 0.5}, where="tenant=birch"))
    assert only(simulation).cell == Cell("tool_failure", "", "tenant=birch")
    assert only(simulation).overlaps == ()


def test_a_move_where_two_slices_meet_names_both():
    simulation = after(12)
    simulation.run(4, replace(USUAL, rates={"tool_failure": 0.7}, where="tenant=birch and tool=lookup"))
    assert {only(simulation).cell.slice, *only(simulation).overlaps} == {"tenant=birch", "tool=lookup"}


@pytest.mark.parametrize(("where", "slice_"), [("tenant=acme", "tenant=acme"), ("", "")])
def test_an_open_incident_does_not_hide_a_later_one(where, slice_):
    simulation = after(12)
    simulation.run(8, replace(USUAL, rates={"error": 0.3}, where="tenant=cedar"))
    simulation.run(2, replace(USUAL, rates={"error": 0.6}, where=where))
    assert [evidence.cell.slice for evidence in simulation.evidence.values()] == ["tenant=cedar", slice_]


def test_a_change_of_mix_is_told_from_a_change_within_a_slice():
    simulation = after(24)
    shares = {"tenant": {"acme": 0.2, "birch": 0.15, "cedar": 0.6, "delta": 0.05}}
    simulation.run(4, replace(USUAL, shares=shares))
    evidence = next(each for each in simulation.evidence.values() if each.cell.signal == "output_length")
    assert (evidence.cause, evidence.cell.slice) == ("mix", "tenant=cedar")


def test_a_new_version_is_judged_against_the_one_that_it_replaces():
    canary = replace(USUAL, shares={"model": {"large": 0.6, "small": 0.25, "small-2": 0.15}})
    assert after(12).run(8, canary) == []
    simulation = after(12)
    simulation.run(4, replace(canary, longer=2, where="model=small-2"))
    assert only(simulation).cell.slice == "model=small-2"
    assert states(simulation.run(3, USUAL)) == ["resolved"]


def test_a_thin_slice_is_one_alert_that_begins_at_the_deploy_and_not_where_its_pool_does():
    def hour(latency, failures, model):
        # Three sessions a window: a size needs four windows of them, and a rate two.
        thin = {
            Cell("latency"): Sums(9, 9 * np.log(latency), 0.1, 27),
            Cell("tool_failure"): Sums(9, failures, 0, 27),
        }
        volumes = {Cell("volume", "", name): counted(9, 27) for name in ("", f"model={model}")}
        return thin | {cell._replace(slice="tenant=birch"): sums for cell, sums in thin.items()} | volumes

    judgements = judged([hour(2000, 0, "old")] * 40 + [hour(30_000, 9, "new")] * 3)
    assert [change.state for each in judgements for change in each.changes] == ["warn", "page"]
    for judgement in judgements[40:]:
        ((incident, evidence),) = judgement.evidence.values()
        assert incident.began_at == evidence.start == START + 40 * HOUR
        assert evidence.after.value == 1


def test_a_daily_rhythm_is_learned_so_that_a_night_like_a_day_stands_out():
    simulation = after(66, daily)
    assert states(simulation.run(1, daily(6))) == ["warn"] * len(simulation.evidence) != []


def test_a_weekly_rhythm_is_learned():
    def week(hour, weekend_rate=200):
        return errors(weekend_rate if hour // 24 % 7 >= 5 else 20, signal="refusal")

    third_saturday = 19 * 24
    judgements = judged([*map(week, range(third_saturday + 12)), errors(320, signal="refusal")])
    assert not [change for judgement in judgements[third_saturday - 24 : -1] for change in judgement.changes]
    assert judgements[-1].window.expected[-1] == pytest.approx(0.2)
    assert [change.state for change in judgements[-1].changes] == ["warn"]


def test_errors_that_return_each_night_page_each_night():
    results = judged([errors(50 if hour > 24 and hour % 24 in (2, 3, 4) else 10) for hour in range(7 * 24)])
    assert sum(change.state == "page" for result in results for change in result.changes) == 6


def test_silence_pages_once_a_day_has_been_seen():
    assert after(10).run(3, Mood(0)) == []
    simulation = after(26)
    assert states(simulation.run(3, Mood(0))) == ["warn", "page"]
    assert only(simulation).summary((), "").startswith("Silent source")


def test_a_surge_in_volume_only_warns():
    assert states(after(26, Mood(300)).run(4, Mood(1500))) == ["warn"]


def test_an_accepted_change_becomes_the_reference():
    simulation, longer = after(12), replace(USUAL, longer=2)
    simulation.run(8, longer)
    (incident,) = simulation.monitor.incidents
    incident.accepted, incident.ended = True, 19
    assert simulation.run(10, longer) == []
    assert states(simulation.run(1, USUAL)) == ["warn"]


def test_a_pinned_reference_catches_a_slow_creep():
    def creep(hour):
        return replace(USUAL, longer=1.005 ** max(hour - 24, 0))

    assert states(after(24, pinned=(START, START + 24 * HOUR)).run(45, creep)) == ["warn", "page"]


def test_a_constant_signal_gives_no_nan_and_a_tiny_shift_in_a_huge_window_no_alert():
    def profile(size, rate):
        return errors(rate * 1e7, 1e7) | {
            Cell("latency"): Sums(1e7, 1e7 * np.log(size), 0, 1e7),
            Cell("refusal"): Sums(1e7, 0, 0, 1e7),
            Cell("citation"): Sums(1e7, 1e7, 0, 1e7),
        }

    with np.errstate(all="raise", under="ignore"):
        judgements = judged([profile(100, 0.02)] * 30 + [profile(110, 0.028)] * 20)
    assert all(np.isfinite([each.score, *each.window.band]).all() and not each.changes for each in judgements)


def test_one_long_failing_session_is_not_many_failures():
    one_session = {Cell("error"): Sums(1000, 70, 60**2, 940 + 60**2)}
    assert not judged([errors(10)] * 12 + [one_session])[-1].changes
    assert judged([errors(10)] * 12 + [errors(70)])[-1].changes


def test_a_few_requests_are_too_little_data():
    last = judged([errors(10)] * 12 + [errors(3, requests=3)])[-1]
    assert not last.window.enough.any()


def test_values_that_come_and_go_do_not_grow_the_history_without_end(monkeypatch):
    monkeypatch.setattr(history, "MAX_CELLS", 100)
    passing = [
        {Cell("volume", "", f"tenant={hour}-{n}"): counted(5, 5) for n in range(20)} for hour in range(30)
    ]
    judgements = judged(errors(10) | each for each in passing)
    assert max(len(each.score) for each in judgements) <= 100
    assert judgements[-1].window.expected[
        judgements[-1].window.layout.column[Cell("error")]
    ] == pytest.approx(0.01)
