"""How soon the fast path pages and how often falsely, beside a multi-window burn-rate rule."""

import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from casemill.platform.settings.settings import Settings
from casemill.traffic.drift.fast.steps import MINUTE, WATCHED
from tests.bench.bench_drift import line
from tests.support.fast_traffic import DAY, FIRST, HOUR, Simulated, Trouble, World, at, judged, pages
from tests.traffic.drift.running.minutes import Minutes

RUNS = 40
BUSY, QUIET = World(rate=10), World(rate=1000 / HOUR)
ROUGH = {"rhythm": True, "bursts": 2, "blips": 4}
WINDOWS = ((5, 1), (60, 5))
"""The burn-rate rule's long and short windows, in minutes."""


def error_rates(source, seconds):
    """For each pair of windows and each step, the highest tenant's error rate over both."""
    steps = source.steps(FIRST, FIRST + int(seconds) * MINUTE // 60)
    column, length = WATCHED.index("error"), int(seconds) * MINUTE // 60
    worst = np.zeros((len(WINDOWS), length))
    for tenant in source.values["tenant"]:
        rows = steps.rows_of(f"tenant={tenant}")
        trials, totals = (
            np.bincount(steps.step[rows] - FIRST, each[rows, column], length)
            for each in (steps.trials, steps.totals)
        )
        for n, windows in enumerate(WINDOWS):
            sums = [
                [np.convolve(each, np.ones(width * MINUTE))[:length] for each in (totals, trials)]
                for width in windows
            ]
            # Without a least count, one failed request at night would set the threshold.
            rates = [hits / np.maximum(count, 1) * (sums[0][1] >= 20) for hits, count in sums]
            worst[n] = np.maximum(worst[n], np.minimum(*rates))
            worst[n, : windows[0] * MINUTE] = 0
    return worst


def false_pages(name, world, days):
    """Returns the lowest thresholds at which the burn-rate rule never pages on the same traffic."""
    count, thresholds = 0, np.zeros(len(WINDOWS))
    for seed in range(days // 15):
        count += len(pages(judged(world, 15 * DAY, seed)))
        thresholds = np.maximum(thresholds, error_rates(Simulated(world, seed), 15 * DAY).max(axis=1))
    line(f"False pages of the fast path, {name}", f"{count} in {days} days")
    return thresholds


def both_paths(world, days):
    """As live traffic in ClickHouse, through both stages and into stored alerts."""
    source = Simulated(world, 3000)
    with tempfile.TemporaryDirectory() as folder, Minutes(Settings(data_dir=Path(folder))) as server:
        for hour in range(0, days * 24, 12):
            server.casemill.store.insert(source.rows((hour + 12) * HOUR, "live", hour))
            server.look((hour + 12) * 60)
        states = [states for _, states in server.stories()]
    paged, warned = (sum(state in each for each in states) for state in ("page", "warn"))
    line(
        "False alerts of both paths, 1,000 an hour",
        f"{paged} pages, {warned} warnings in {days} days",
        "1 page",
    )


def _minutes(delays):
    return f"median {statistics.median(delays):.1f} min, longest {max(delays):.1f}"


def delays(name, world, age, patience, thresholds, target):
    ours, theirs, named = [], [], 0
    for seed in range(RUNS):
        start = age + seed * 7 % 20
        tenant = "tenant=" + Simulated(world).values["tenant"][seed % 4]
        broken = replace(world, troubles=(Trouble(start, where=(tenant,)),))
        found = pages(judged(broken, start + patience, 1000 + seed))
        ours.append((found[0].at - at(start)).total_seconds() / 60 if found else np.inf)
        named += [each.finding.cell.slice for each in found] == [tenant]
        firing = (thresholds < error_rates(Simulated(broken, 1000 + seed), start + patience).T).any(axis=1)
        minutes = (np.flatnonzero(firing) + 1) / MINUTE - start / 60
        theirs.append(min(minutes[minutes > 0], default=np.inf))
    line(name, _minutes(ours), target)
    line("  one page, which names that tenant", f"{named} of {RUNS}")
    line("  burn-rate rule", _minutes(theirs))


def pairs(name, world, age, patience):
    named = 0
    for seed in range(RUNS):
        values = Simulated(world).values
        pair = f"tenant={values['tenant'][seed % 4]}", f"tool={values['tool'][seed % 3]}"
        broken = replace(world, troubles=(Trouble(age, where=pair, signal="tool_failure"),))
        found = pages(judged(broken, age + patience, 2000 + seed))
        named += [(each.finding.cell.slice, *each.finding.overlaps) for each in found] == [pair]
    line(f"One tenant's calls of one tool fail, {name}", f"that pair in {named} of {RUNS}", "90%")


def main(data):
    busy = false_pages("10 requests a second", replace(BUSY, **ROUGH), 30)
    quiet = false_pages("1,000 requests an hour", replace(QUIET, **ROUGH), 360)
    delays("A tenant from 1% to 50% errors, 10 a second", BUSY, 2 * HOUR, HOUR, busy, "3 min")
    delays("  on an installation 5 minutes old", BUSY, 300, HOUR, busy, "3 min")
    delays("The same at 1,000 requests an hour", QUIET, DAY, 3 * HOUR, quiet, "median 25 min")
    pairs("10 a second", BUSY, 2 * HOUR, HOUR)
    pairs("1,000 an hour", QUIET, DAY, 12 * HOUR)
    both_paths(replace(QUIET, **ROUGH), 90)
