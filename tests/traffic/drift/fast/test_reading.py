from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from casemill.traffic.drift.fast.detector import Detector
from casemill.traffic.drift.fast.reading import StoredTraffic
from casemill.traffic.drift.fast.steps import WATCHED, parts_of
from casemill.traffic.drift.traffic import Traffic
from tests.support.drift_traffic import HOUR, START
from tests.support.fast_traffic import FIRST, Loop, Simulated, Trouble, World, at, pages
from tests.support.rows import request_row

LIVE = Traffic("live", START, START, HOUR)
IMPORTED = replace(LIVE, origin="import", arrived=(START, START + timedelta(days=30)))


def sums(steps):
    cells = zip(steps.step.tolist(), steps.slice.tolist(), strict=True)
    table = np.column_stack([steps.requests, steps.trials, steps.totals, steps.marks > 0])
    return {(step, steps.names[n]): row for (step, n), row in zip(cells, table.tolist(), strict=True)}


def facts(requests):
    sizes = np.unique(requests.session, return_inverse=True, return_counts=True)
    columns = (
        requests.started.round(3),
        requests.ended.round(3),
        requests.step,
        sizes[2][sizes[1]],
        requests.trials,
    )
    groups = [requests.groups[n] for n in requests.group]
    return sorted(zip(*columns, np.rint(requests.totals * 1024), groups, strict=True))


@pytest.mark.parametrize("traffic", [LIVE, IMPORTED], ids=["live", "import"])
def test_clickhouse_reads_what_the_simulation_does(casemill, traffic):
    world = World(3, troubles=(Trouble(400, where=("tenant=birch",), level=0.8),), loops=(Loop(50, 40, 1),))
    simulated, stored = Simulated(world), StoredTraffic(casemill.store, traffic)
    casemill.store.insert(simulated.rows(700, traffic.origin))
    expected, found = (sums(each.steps(FIRST + 1, FIRST + 30)) for each in (simulated, stored))
    assert set(found) == set(expected)
    for cell, row in expected.items():
        assert found[cell] == pytest.approx(row, abs=2e-3), cell
    for signal, slice_ in [*((name, "") for name in WATCHED), ("tool_failure", simulated.names[-3])]:
        expected, found = (
            facts(each.requests(signal, slice_, FIRST + 2, FIRST + 9)) for each in (simulated, stored)
        )
        assert found == expected != [], signal
    for source in (simulated, stored):
        (page,) = pages(Detector(START).advance(source, at(700)))
        assert page.finding.cell == ("error", "", "tenant=birch")


def test_a_tool_and_a_pair_count_only_that_tools_calls(casemill):
    calls = {"tools": ("search", "search", "book"), "failed_tools": ("book",), "tenant": "a=b"}
    casemill.store.insert([request_row("r", started_at=START, arrived_at=START, **calls)])
    stored, column = StoredTraffic(casemill.store, LIVE), WATCHED.index("tool_failure")
    steps = stored.steps(FIRST, FIRST + 1)
    found = {
        parts_of(steps.names[n]): (steps.trials[n, column], steps.totals[n, column]) for n in steps.slice
    }
    assert found[("",)] == found[("tenant=a=b",)] == (3, 1)
    assert found[("tool=book",)] == found["tenant=a=b", "tool=book"] == (1, 1)
    assert found["tenant=a=b", "tool=search"] == (2, 0)
    requests = stored.requests("tool_failure", "tenant=a=b", FIRST, FIRST + 1)
    assert sorted(zip(requests.trials, requests.totals, requests.within("tool=book"), strict=True)) == [
        (1, 1, True),
        (2, 0, False),
    ]


def test_a_live_request_counts_when_it_is_whole_and_a_backfill_not_at_all(casemill):
    casemill.store.insert(
        [
            request_row("batched", started_at=at(5), latency_ms=100, arrived_at=at(65)),
            request_row("first span early", started_at=at(5), latency_ms=120_000, arrived_at=at(6)),
            request_row("backfill", started_at=at(5), arrived_at=at(1500)),
        ]
    )
    stored = StoredTraffic(casemill.store, LIVE)
    steps = stored.steps(FIRST, FIRST + 100)
    assert (steps.step[steps.rows_of("")] - FIRST).tolist() == [3, 6]
    assert [stored.first_step(FIRST + first, FIRST + 100) - FIRST for first in (0, 4, 7)] == [3, 6, 100]
