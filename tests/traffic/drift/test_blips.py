"""Bursts of under a minute do not page through the hourly path, however often two windows in a row hold one."""

from datetime import timedelta

import numpy as np
import pytest

from casemill.traffic.drift.hourly.aggregate import Sums
from casemill.traffic.drift.hourly.monitor import Monitor
from casemill.traffic.drift.probe import CellRequests
from casemill.traffic.drift.signals import Cell
from tests.support.drift_traffic import START


class Errors:
    """Requests at an even pace, which fail at 0.5% but in the given stretches of seconds."""

    def __init__(self, seconds, pace, stretches):
        self.second = np.arange(0, seconds, 1 / pace)
        rate = np.full(len(self.second), 0.005)
        for start, length, raised in stretches:
            rate[(start <= self.second) & (self.second < start + length)] = raised
        self.failed = (np.random.default_rng(0).random(len(rate)) < rate).astype(float)

    def requests(self, cell, span):
        start, end = ((each - START).total_seconds() for each in span)
        inside = np.flatnonzero((start <= self.second) & (self.second < end))
        return CellRequests(self.second[inside] - start, inside, np.ones(len(inside)), self.failed[inside])

    def states(self, width):
        monitor, found = Monitor("exact", timedelta(seconds=width), []), []
        for position, failed in enumerate(self.failed.reshape(round(self.second[-1] / width), -1)):
            sums = Sums(len(failed), failed.sum(), failed.var() * len(failed), len(failed))
            start = START + timedelta(seconds=position * width)
            found += [
                each.state for each in monitor.judge(position, start, {Cell("error"): sums}, self).changes
            ]
        return found


def each_hour(*stretches):
    return [(hour * 3600 + at, length, rate) for hour in (30, 31, 32) for at, length, rate in stretches]


@pytest.mark.parametrize("pace", [0.5, 10])
@pytest.mark.parametrize(
    ("stretches", "states"),
    [
        (each_hour((100, 55, 1), (2000, 30, 1)), ["warn"]),
        (each_hour((100, 150, 1)), ["warn", "page"]),
        (each_hour(*((at, 30, 1) for at in range(0, 3600, 300))), ["warn", "page"]),
        (each_hour((0, 3600, 0.03), (100, 55, 1)), ["warn", "page"]),
    ],
    ids=["blips", "longer bursts", "flapping", "a blip within a subtle move"],
)
def test_hourly_windows(pace, stretches, states):
    assert Errors(33 * 3600, pace, stretches).states(3600) == states


@pytest.mark.parametrize(("length", "pages"), [(55, False), (150, True)])
def test_a_blip_that_fills_several_short_windows_of_an_import(length, pages):
    states = Errors(900, 20, [(405, length, 1)]).states(10)
    assert (states[0], "page" in states) == ("warn", pages)
