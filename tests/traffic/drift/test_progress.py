"""How arrivals decide the watermark, and what is taken for a wrong clock."""

from datetime import timedelta

import pytest

from casemill.traffic.drift.hourly.aggregate import Sums, counted
from casemill.traffic.drift.live.arrivals import Arrived, Timing
from casemill.traffic.drift.live.downtime import Downtime, Gap
from casemill.traffic.drift.live.gaps import unaffected_part
from casemill.traffic.drift.live.progress import progress_of
from casemill.traffic.drift.signals import Cell
from casemill.traffic.drift.tables.clocks import Clocks
from tests.support.drift_traffic import HOUR, START
from tests.traffic.drift.live import DAY, MINUTE

TIMING = Timing(HOUR, 2 * MINUTE)
NOW, NO_DELAY = START, timedelta()
ON_TIME = NOW - TIMING.grace


def arrived(app, minutes_ago, delay=NO_DELAY, covers=NO_DELAY, requests=100):
    at = NOW - minutes_ago * MINUTE
    return Arrived(
        app=app,
        clock=-1,
        dated="behind" if delay > TIMING.least_jump else "ahead" if delay < NO_DELAY else "near",
        requests=requests,
        first=at,
        last=at,
        least_delay=delay.total_seconds(),
        most_delay=(delay + covers).total_seconds(),
        earliest=min(at - delay - covers, at),
        median=min(at - delay - covers / 2, at),
    )


def progress(*each, gaps=()):
    return progress_of(sorted(each, key=lambda a: a.last), TIMING, NOW, Clocks(), Downtime(gaps))


def minutes(app, delay, gains=0.0, count=10, **more):
    """One arrival a minute, which ends at `delay` and gains that share of a minute each time."""
    return [arrived(app, n, delay + gains * n * MINUTE, **more) for n in range(count)]


@pytest.mark.parametrize("delay", [DAY, -DAY, -5 * MINUTE, HOUR])
def test_a_steady_distance_is_a_wrong_clock_and_holds_up_nobody(delay):
    found = progress(*minutes("bot", delay, requests=900), *minutes("shop", NO_DELAY))
    ((clock, certain, _),) = found.skews
    assert (clock.app, clock.behind_seconds, certain) == ("bot", delay.total_seconds(), True)
    assert found.watermark == ON_TIME


def test_a_clock_that_stands_still_long_ago_is_wrong():
    ((clock, certain, _),) = progress(*minutes("bot", 9000 * DAY, gains=-1)).skews
    assert (clock.stopped, certain) == (True, True)


def test_in_its_first_minutes_a_wrong_clock_is_only_doubted_and_its_application_awaited():
    found = progress(*minutes("bot", NO_DELAY)[3:], *minutes("bot", DAY, count=3))
    assert [skew.certain for skew in found.skews] == [False]
    assert (found.watermark, found.behind) == (ON_TIME, {"bot": ON_TIME - 2 * MINUTE})


@pytest.mark.parametrize(
    ("sent", "gaps"),
    [
        (minutes("shop", 3 * HOUR, gains=0.25), ()),
        (minutes("shop", 4 * HOUR, gains=0.01), (Gap(NOW - 4.2 * HOUR, NOW - 10 * MINUTE, NOW),)),
        (minutes("shop", 3 * HOUR, covers=DAY), ()),
        (minutes("shop", 50 * MINUTE, covers=10 * MINUTE), ()),
        ([arrived("shop", n, 55 * MINUTE) for n in (0, 60)], ()),
    ],
    ids=[
        "a slow queue",
        "a crawling queue from our downtime",
        "a shuffled backfill",
        "a slow exporter",
        "hourly batches",
    ],
)
def test_old_traffic_that_is_no_wrong_clock_is_waited_for(sent, gaps):
    found = progress(*sent, gaps=gaps)
    assert not found.skews
    assert found.watermark == pytest.approx(sent[0].median - TIMING.grace, abs=3 * MINUTE)


def test_a_queue_is_waited_for_between_its_portions_but_not_for_ever():
    def portions(ended):
        return [arrived("shop", ended + 10 * n, (3 + n) * HOUR, HOUR) for n in range(3)]

    assert progress(*portions(9)).watermark < NOW - 3 * HOUR
    assert progress(*portions(21)).watermark == ON_TIME


def test_a_backfill_that_our_restart_cut_short_is_waited_for():
    def restarted(minutes_ago):
        back = NOW - minutes_ago * MINUTE
        gap = Gap(back - 30 * MINUTE, back, back + MINUTE)
        return progress(arrived("shop", minutes_ago + 30, 4 * HOUR, DAY), gaps=(gap,))

    assert restarted(5).watermark < NOW - 4 * HOUR
    assert restarted(12).watermark == ON_TIME


def test_an_application_that_is_a_little_behind_is_waited_for_and_one_far_behind_is_not():
    found = progress(
        arrived("shop", 0), arrived("agent", 0, 5 * MINUTE), *minutes("bot", 3 * HOUR, gains=1, count=6)
    )
    assert (found.watermark, set(found.behind)) == (ON_TIME - 5 * MINUTE, {"agent", "bot"})


def test_a_few_stray_dates_move_nothing():
    found = progress(*minutes("shop", NO_DELAY), arrived("shop", 0, 400 * DAY, requests=3))
    assert (found.watermark, found.behind) == (ON_TIME, {})


USUAL = {
    "": {"shop": 50, "bot": 50},
    "app=shop": {"shop": 50},
    "app=bot": {"bot": 50},
    "tenant=acme": {"shop": 50, "bot": 1},
    "tenant=birch": {"bot": 49},
}


@pytest.mark.parametrize(
    ("bot", "awaited", "down", "volumes", "others"),
    [
        (0, {"bot"}, False, {"app=shop", "tenant=acme"}, {"app=shop", "tenant=acme"}),
        (10, set(), True, set(), set(USUAL) - {""}),
        (50, set(), True, set(), set(USUAL)),
    ],
)
def test_a_window_with_a_gap_is_judged_only_where_the_gap_changes_nothing(
    bot, awaited, down, volumes, others
):
    sent = {name: by.get("shop", 0) + by.get("bot", 0) * bot / 50 for name, by in USUAL.items()}
    profile = {Cell("volume", "", name): counted(count, count) for name, count in sent.items()}
    profile |= {Cell("error", "", name): Sums(count, 0, 0, count) for name, count in sent.items()}
    kept = unaffected_part(profile, USUAL, awaited, down)
    assert {cell.slice for cell in kept if cell.signal == "volume"} == volumes
    assert {cell.slice for cell in kept if cell.signal == "error"} == others
