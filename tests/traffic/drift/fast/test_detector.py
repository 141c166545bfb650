"""What pages on the fast path and what does not, on simulated traffic."""

import random
from dataclasses import replace

import pytest

from casemill.traffic.drift.fast.detector import Detector
from tests.support.drift_traffic import START
from tests.support.fast_traffic import DAY, HOUR, Loop, Simulated, Trouble, World, at, judged, pages

ACME, BIRCH = ("tenant=acme",), ("tenant=birch",)
BUSY = World(5)


def named(world, seconds, seed=0):
    found = [each.finding for each in pages(judged(world, seconds, seed))]
    return [(each.cell.signal, each.cell.slice, *each.overlaps) for each in found]


def troubled(*troubles, world=BUSY):
    return replace(world, troubles=troubles)


@pytest.mark.parametrize(
    ("signal", "level"),
    [
        *((name, 0.5) for name in ("error", "refusal", "invalid_json", "safety_block")),
        *((name, 0.5) for name in ("tool_failure", "tool_arguments")),
        ("latency", 4),
        ("cost", 8),
    ],
)
def test_a_large_move_pages_once_and_ends(signal, level):
    news = judged(troubled(Trouble(1200, 1200, ACME, signal, level)), HOUR)
    (page,), (end,) = pages(news), [each for each in news if each.kind == "ended"]
    assert (page.finding.cell.signal, page.finding.cell.slice) == (signal, "tenant=acme")
    assert at(1260) < page.at < at(1800)
    assert abs(page.finding.onset - at(1200)).total_seconds() <= 60
    assert at(2400) < end.at < at(3000)


def test_an_installation_five_minutes_old_pages_within_three():
    assert named(troubled(Trouble(300, where=ACME), world=World(10)), 480) == [("error", *ACME)]


def test_a_tenants_calls_of_one_tool_are_named_as_a_pair():
    pair = ("tenant=birch", "tool=lookup")
    assert named(troubled(Trouble(1200, where=pair, signal="tool_failure")), HOUR) == [
        ("tool_failure", *pair)
    ]


@pytest.mark.parametrize("rate", [0.3, 5])
def test_an_outage_in_every_tenant_is_one_page(rate):
    world = World(rate, shares={"tenant": {"acme": 0.7, "birch": 0.2, "cedar": 0.08, "delta": 0.02}})
    for seed in range(5):
        news = judged(troubled(Trouble(2 * HOUR), world=world), 4 * HOUR, seed)
        assert (len(pages(news)), news[-1].finding.cell.slice) == (1, "")


def test_a_tenant_that_fails_after_the_first_has_paged_pages_too():
    world = troubled(Trouble(1200, where=ACME), Trouble(1500, where=BIRCH))
    assert named(world, HOUR) == [("error", *ACME), ("error", *BIRCH)]


def test_an_incident_in_one_tenant_does_not_raise_the_usual_level_of_a_model():
    world = troubled(Trouble(1800, 900, ACME, level=0.3), Trouble(4200, where=("model=small",)))
    first, second = pages(judged(world, 4800))
    assert (first.finding.cell.slice, second.finding.cell.slice) == ("tenant=acme", "model=small")
    assert second.finding.before.value < 0.02


def test_a_version_that_is_bad_from_its_first_request_pages_but_a_new_tenant_does_not():
    def arriving(name):
        world = replace(BUSY, present={name: lambda times: times > 1200})
        return named(troubled(Trouble(0, where=(name,)), world=world), HOUR)

    assert arriving("prompt_version=v2") == [("error", "prompt_version=v2")]
    assert arriving("tenant=birch") == []


@pytest.mark.parametrize("rate", [0.3, 20])
@pytest.mark.parametrize("hangs", [0, 60])
def test_bursts_of_under_a_minute_do_not_page(rate, hangs):
    bursts = [Trouble(start, 55, level=1, hangs=hangs) for start in (1207, 1800, 2000)]
    assert named(troubled(*bursts, world=World(rate)), HOUR) == []


@pytest.mark.parametrize("new_sessions", [False, True])
def test_one_users_retry_loop_neither_pages_nor_hides_a_later_incident(new_sessions):
    world = replace(BUSY, loops=(Loop(1200, 1800, 0.5, new_sessions),))
    assert named(world, HOUR) == []
    assert named(troubled(Trouble(HOUR, where=ACME), world=world), HOUR + 400) == [("error", *ACME)]


@pytest.mark.parametrize("ids", ["none", "constant"])
def test_traffic_without_true_session_ids_pages(ids):
    assert named(troubled(Trouble(1200, where=ACME), world=World(3, ids=ids)), 1800) == [("error", *ACME)]


def test_more_of_a_tenant_that_is_always_bad_is_no_move():
    world = replace(BUSY, present={"tenant=acme": lambda times: 0.1 + 0.9 * (times > HOUR)})
    assert named(troubled(Trouble(0, where=ACME), world=world), 2 * HOUR) == []


@pytest.mark.parametrize("signal", ["latency", "cost"])
def test_a_size_that_returns_to_its_level_is_no_move(signal):
    assert named(troubled(Trouble(HOUR, 8 * HOUR, signal=signal, level=0.2), world=World(1)), 10 * HOUR) == []


def test_a_move_that_is_hardly_large_does_not_flap():
    world = troubled(Trouble(HOUR, where=ACME, level=0.15), world=World(1))
    for seed in range(5):
        news = judged(world, 12 * HOUR, seed)
        assert [each.kind for each in news if each.kind != "changed"] == ["started"]


def test_a_tenant_that_stops_pages_unless_it_stops_every_night():
    nights = [Trouble(day * DAY + HOUR, 6 * HOUR, ACME, "volume") for day in range(3)]
    assert named(troubled(*nights, world=World(0.5)), 3 * DAY) == []
    assert named(troubled(nights[2], world=World(0.5)), 3 * DAY) == [("volume", *ACME)]


@pytest.mark.parametrize("ids", ["sessions", "none"])
def test_days_with_a_rhythm_bursts_blips_and_sessions_that_fail_throughout_do_not_page(ids):
    assert named(World(0.3, rhythm=True, bursts=3, blips=10, correlated=True, ids=ids), 4 * DAY) == []


def test_a_pair_with_a_dozen_calls_an_hour_is_found():
    pair = ("tenant=birch", "tool=refund")
    world = troubled(Trouble(DAY, where=pair, signal="tool_failure", level=0.9), world=World(0.3))
    assert named(world, DAY + 8 * HOUR) == [("tool_failure", *pair)]


def test_the_news_is_the_same_however_it_is_cut_and_restarted():
    world = troubled(Trouble(900, 600, ACME), Trouble(2000, 500, signal="volume"), world=World(3))
    source, detector, rng, news, now = Simulated(world), Detector(START), random.Random(0), [], 0
    while now < HOUR:
        now = min(now + rng.randrange(5, 200), HOUR)
        news += detector.advance(source, at(now))
        detector = Detector.load(detector.dump())
    assert len(pages(news)) == 2
    assert news == judged(world, HOUR)


@pytest.mark.parametrize(("begins", "helps"), [(300, False), (3 * HOUR, False), (300, True)])
def test_a_rollback_ends_an_incident_only_if_it_helps(begins, helps):
    rollback = begins + 330
    world = World(
        10,
        pause=1,
        shares={"prompt_version": {"v1": 0.75, "v2": 0.25}},
        present={"prompt_version=v2": lambda times: (times >= begins) & (times < rollback)},
        troubles=(
            Trouble(begins, where=("prompt_version=v2",), level=0.9),
            Trouble(rollback, seconds=0 if helps else HOUR, where=ACME),
        ),
    )
    news = judged(world, rollback + 900)
    assert pages(news)[0].finding.cell.slice == "prompt_version=v2"
    going = {}
    for each in news:
        going[each.finding.key] = each.kind != "ended" and each.finding.cell.slice
        assert helps or any(going.values())
    assert [name for name in going.values() if name] == ([] if helps else ["tenant=acme"])


def test_a_blip_in_the_first_minutes_is_not_learned_as_usual():
    [page] = pages(judged(troubled(Trouble(240, 30, level=1), Trouble(700, where=ACME), world=World(6)), 900))
    assert page.finding.before.value < 0.025
