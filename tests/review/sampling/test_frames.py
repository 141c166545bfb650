from collections import Counter
from datetime import timedelta
from unittest import mock

import pytest

from casemill.platform.db.times import window_start
from casemill.platform.settings.settings import Settings
from casemill.platform.stage import Tick
from casemill.review.sampling import members
from casemill.review.sampling.stage import Sampler
from casemill.review.sampling.tables.draws import production_weights
from casemill_contracts.events.traffic import ImportClosed
from tests.support.harness import running
from tests.support.sampled_traffic import DAY, draws, feedback, frames, imported, label, requests, strata


def design(casemill):
    keys = ("request_id", "draw_id", "stratum", "inclusion_probability", "position")
    return sorted(tuple(draw[key] for key in keys) for draw in draws(casemill))


def mixed_traffic():
    disliked = requests("disliked", 150)
    return [*requests("plain", 800), *disliked, *requests("error", 50, error="Timeout"), *feedback(disliked)]


def at_hour(casemill, hour):
    """Move the clock to that hour of the next day, and return the day's start."""
    day = window_start(casemill.clock(), timedelta(days=1)) + timedelta(days=1)
    casemill.clock.offset += day + timedelta(hours=hour) - casemill.clock()
    return day


def arrive(casemill, prefix, count, **fields):
    now = casemill.clock()
    casemill.commit(
        requests(prefix, count, **{"origin": "live", "started_at": now, "arrived_at": now} | fields)
    )


def test_draws_are_the_lowest_random_numbers_and_their_weights_add_up_to_the_frame(casemill):
    imported(casemill, mixed_traffic(), requests("silent", 7, unreplayable="no_content"))

    [frame], drawn = frames(casemill), draws(casemill)
    assert (frame["population"], frame["drawn"], frame["excluded"]) == (1000, 200, {"no_text": 7})
    assert {name: size for name, (_, size) in strata(frame).items()} == {
        "control": 800,
        "low_rating": 150,
        "error": 50,
    }
    assert Counter(draw["stratum"] for draw in drawn) == {name: n for name, (n, _) in strata(frame).items()}
    weights = production_weights(casemill.store, (draw["sample_id"] for draw in drawn))
    assert sum(weights.values()) == pytest.approx(1000)
    errors = [draw["request_id"] for draw in drawn if draw["stratum"] == "error"]
    lowest = "SELECT request_id FROM frame_members WHERE has(signals, 'error') ORDER BY random_number"
    assert errors == [row["request_id"] for row in casemill.store.query(lowest)][: len(errors)]


def test_every_built_in_signal_has_its_stratum_when_all_requests_fit_the_budget(casemill):
    given = {
        "low_rating": ("task_success", 0),
        "good_feedback": ("rating", 1),
        "judged_failing": ("judge", 0),
        "uncertain_judge": ("judge", 0.5),
        **{name: (name, 1) for name in ("retry", "edit", "handoff")},
    }
    facts = {
        "tool_failure": {"failed_tools": ["refund"]},
        "safety_block": {"safety_blocked": True, "error": "ContentFilter"},
        "error": {"error": "Timeout"},
        "slow": {"latency_ms": 9000},
        "rare_language": {"language": "cy"},
    }
    rows = requests("control", 120, latency_ms=100, language="en")
    for name, fields in ({name: {} for name in given} | facts).items():
        one = requests(name, 1, **fields)
        rows += [*one, *(feedback(one, *given[name]) if name in given else ())]

    imported(casemill, rows)

    drawn = draws(casemill)
    assert len(drawn) == 132
    assert all(draw["request_id"].rstrip("0123456789") == draw["stratum"] for draw in drawn)
    assert {draw["inclusion_probability"] for draw in drawn} == {1}
    assert ["safety_block", "error"] in [draw["signals"] for draw in drawn]


def test_a_complaint_shows_as_the_signal_that_makes_a_sample_high_risk(casemill):
    rows = requests("angry", 1)
    imported(casemill, rows, feedback(rows, "complaint", 1))

    [draw] = draws(casemill)
    assert draw["stratum"] == "low_rating"
    assert set(draw["signals"]) & set(casemill.settings.labeling.high_risk) == {"complaint"}


def test_another_installation_draws_the_same_in_any_order_and_another_seed_does_not(tmp_path):
    rows, designs = mixed_traffic(), []
    for name, ordered, policy in (("a", rows, {}), ("b", rows[::-1], {}), ("c", rows, {"seed": "secret"})):
        with running(Settings(data_dir=tmp_path / name, sampling=policy)) as casemill:
            imported(casemill, ordered)
            designs.append(design(casemill))
    assert designs[0] == designs[1] != designs[2]


def test_feedback_after_the_seal_and_a_repeated_import_change_nothing(casemill):
    rows = mixed_traffic()
    imported(casemill, rows)
    before = frames(casemill), draws(casemill)

    imported(casemill, rows, feedback(rows[:400]))

    assert (frames(casemill), draws(casemill)) == before


def test_new_requests_form_a_supplementary_frame_and_a_moved_one_stays_in_its_own(casemill):
    first = requests("first", 900)
    imported(casemill, first)
    moved = first[0].model_copy(update={"started_at": DAY - timedelta(days=3), "version": 2})

    imported(casemill, requests("second", 100), [moved], requests("next", 30, day=1))

    assert [(frame["kind"], frame["population"], frame["drawn"]) for frame in frames(casemill)] == [
        ("regular", 30, 30),
        ("supplementary", 100, 20),
        ("regular", 900, 200),
    ]


def test_each_undated_import_has_a_whole_budget(casemill):
    at_hour(casemill, 1)
    for name, count in (("large", 3000), ("small", 250)):
        now = casemill.clock()
        imported(casemill, requests(name, count, started_at=now, arrived_at=now))

    assert [(frame["population"], frame["drawn"]) for frame in frames(casemill)] == [(250, 200), (3000, 200)]


@pytest.fixture(scope="module")
def calm_seal(tmp_path_factory):
    rows = mixed_traffic()
    with running(Settings(data_dir=tmp_path_factory.mktemp("calm"))) as casemill:
        imported(casemill, rows)
        return rows, design(casemill)


@pytest.mark.parametrize("stage", ["enrol", "cells", "lowest", "publish"])
def test_seal_that_crashes_ends_in_the_same_frame_whatever_arrives_meanwhile(tmp_path, stage, calm_seal):
    rows, calm = calm_seal
    with running(Settings(data_dir=tmp_path / "crashed")) as casemill:
        casemill.commit(rows)
        closed = ImportClosed(closed_at=casemill.clock())
        [step] = [step for step in casemill.application.stages if isinstance(step, Sampler)]
        victim = casemill.application.runner._transport if stage == "publish" else members
        with mock.patch.object(victim, stage, side_effect=OSError), pytest.raises(OSError):  # noqa: PT011
            step.handle([closed])
        assert frames(casemill) == []
        casemill.commit([*requests("later", 300), *feedback(rows[:500])])
    with running(Settings(data_dir=tmp_path / "crashed", sampling={"budget": 50})) as casemill:
        casemill.commit(events=[closed])
        assert design(casemill) == calm


def test_allocation_follows_earlier_labels(casemill):
    def day(n):
        return [*requests(f"plain{n}-", 600, day=n), *requests(f"error{n}-", 400, day=n, error="Timeout")]

    imported(casemill, day(0))
    label(casemill, draws(casemill), lambda id_: id_.startswith("plain") and int(id_[-1]) % 2)
    imported(casemill, day(1))

    learned, guessed = (strata(frame)["error"][0] for frame in frames(casemill))
    assert guessed > 100
    assert learned < 60


def test_users_stratum_keeps_its_floor_and_control_is_split_by_model(tmp_path):
    policy = {"strata": {"vip": ["attributes.plan=gold", "tool=refund"]}}
    with running(Settings(data_dir=tmp_path, sampling=policy)) as casemill:
        vip = requests("vip", 12, attributes={"plan": "gold"}, tools=["refund"], error="Timeout")
        imported(casemill, vip, requests("a", 1500, model="org/a"), requests("b", 500, model="b's"))

        [frame] = frames(casemill)
        assert strata(frame) == {"control/org/a": (142, 1500), "control/b's": (48, 500), "vip": (10, 12)}
        assert len(casemill.cli("samples", "list", "--stratum", "control", "--json").rows) == 190
        assert frame["policy_version"] != Settings().sampling.version


@pytest.mark.trial
def test_live_window_gives_first_samples_in_minutes_and_the_rest_when_it_closes(casemill):
    day = at_hour(casemill, 1)
    arrive(casemill, "first", 60)
    arrive(casemill, "wrong-clock", 1, started_at=day + timedelta(days=300))
    casemill.tick()
    assert frames(casemill) == []

    casemill.clock.advance(minutes=4)
    casemill.tick()
    arrive(casemill, "rest", 500)
    imported(casemill, requests("file", 5, started_at=casemill.clock(), arrived_at=casemill.clock()))
    casemill.clock.advance(hours=12)
    casemill.tick()
    assert [(f["kind"], f["drawn"]) for f in frames(casemill) if f["origin"] == "live"] == [("early", 25)]

    casemill.clock.advance(hours=11)
    [step] = [step for step in casemill.application.stages if isinstance(step, Sampler)]
    step.tick(Tick(casemill.clock(), settled_until=day + timedelta(hours=23)))
    assert len(frames(casemill)) == 2, "lag holds the window open"
    casemill.tick()
    assert [(f["kind"], f["population"], f["drawn"]) for f in frames(casemill) if f["origin"] == "live"] == [
        ("regular", 500, 175),
        ("early", 61, 25),
    ]


@pytest.mark.trial
def test_late_requests_wait_to_share_one_supplementary_frame(casemill):
    day = at_hour(casemill, 23)
    arrive(casemill, "punctual", 1000)
    casemill.clock.advance(minutes=65)
    casemill.tick()

    for batch in range(3):
        arrive(casemill, f"late{batch}-", 10, started_at=day)
        casemill.clock.advance(minutes=25)
        casemill.tick()

    assert [(f["kind"], f["population"], f["drawn"]) for f in frames(casemill)] == [
        ("supplementary", 30, 6),
        ("regular", 1000, 200),
    ]


def test_text_that_expired_before_the_seal_is_an_exclusion(casemill):
    arrive(casemill, "old", 5)
    casemill.clock.advance(days=9)
    casemill.tick()

    [frame] = frames(casemill)
    assert (frame["drawn"], frame["excluded"]) == (0, {"text_expired": 5})


@pytest.mark.trial
def test_sampling_now_again_and_again_stays_within_the_budget(casemill):
    at_hour(casemill, 0.5)
    for press in range(6):
        arrive(casemill, f"press{press}-", 100)
        result = casemill.cli("samples", "now")
    assert "Nothing was drawn" in result.out
    assert [frame["drawn"] for frame in frames(casemill)] == [25, 25]

    casemill.clock.advance(days=1)
    casemill.tick()

    assert sum(frame["drawn"] for frame in frames(casemill)) == 200
    assert sum(1 / draw["inclusion_probability"] for draw in draws(casemill)) == pytest.approx(600)
