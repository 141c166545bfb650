"""What the fast path reads: sums for each short step all the time, and single requests when those look bad."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Protocol

import numpy as np

from casemill.lib.stats.shares import Floats
from casemill.platform.db.times import EPOCH
from casemill.traffic.drift.arrays import Flags, Ints
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.drift.slices import dimension_of

STEP = timedelta(seconds=20)
MINUTE = timedelta(minutes=1) // STEP
HOUR = 60 * MINUTE
DAY = 24 * HOUR
"""These three are in steps."""

OF_TOOLS = ("tool_arguments", "tool_failure")
WATCHED = (*OF_TOOLS, "error", "safety_block", "refusal", "invalid_json", "latency", "cost")
"""Causes come before their effects."""
IS_SIZE = np.array([SIGNALS[name].kind == "size" for name in WATCHED])

VOTES = 10
"""A session counts for at most this many trials in a step."""
GRAIN = 1024
"""Sums are whole numbers of 1/GRAIN, so that adding them in any order gives the same result."""
BITS = 32
PAIR, PAIR_JOINT = "pair", "\x1f"
"""A tenant's calls of one tool are the slice `pair=TENANT<joint>TOOL`."""


def step_of(moment: datetime) -> int:
    return (moment - EPOCH) // STEP


def moment_of(step: int) -> datetime:
    return EPOCH + int(step) * STEP


def parts_of(name: str) -> tuple[str, ...]:
    """The ordinary slices that meet in this one."""
    if dimension_of(name) != PAIR:
        return (name,)
    tenant, _, tool = name.partition("=")[2].partition(PAIR_JOINT)
    return f"tenant={tenant}", f"tool={tool}"


@dataclass(frozen=True)
class Steps:
    """A row for each step and slice that has requests, in the order of the steps."""

    names: list[str]
    step: Ints
    slice: Ints
    """An index into `names`."""
    requests: Ints
    ids: Ints
    """Two columns, for sessions and users. Each id sets one of `BITS` bits."""
    trials: Floats
    totals: Floats
    marks: Ints
    """These three have a column for each watched signal. Each session that adds to a total sets a bit."""

    def between(self, first: int, end: int) -> "Steps":
        rows = slice(*np.searchsorted(self.step, (first, end)))
        return replace(self, **{name: each[rows] for name, each in vars(self).items() if name != "names"})

    def rows_of(self, name: str) -> Ints:
        return np.flatnonzero(self.slice == (self.names.index(name) if name in self.names else -1))


@dataclass(frozen=True)
class Requests:
    """Those that say something of one signal. For the tools' signals there is a row for each tool called."""

    groups: list[tuple[str, ...]]
    """Each set of slices that some request is in."""
    group: Ints
    step: Ints
    started: Floats
    ended: Floats
    """These two are in seconds, by the sender's clock."""
    session: Ints
    user: Ints
    """Zero if there is none."""
    trials: Floats
    totals: Floats

    def __len__(self) -> int:
        return len(self.step)

    def only(self, rows: Flags) -> "Requests":
        return replace(self, **{name: each[rows] for name, each in vars(self).items() if name != "groups"})

    def within(self, *names: str) -> Flags:
        """Which are in any of these slices."""
        wanted = set(names)
        return np.array([not wanted.isdisjoint(group) for group in self.groups], bool)[self.group]


class Source(Protocol):
    """Traffic, by ranges of steps that leave out their end."""

    def first_step(self, first: int, end: int) -> int:
        """No request counts in an earlier step of the range."""

    def steps(self, first: int, end: int) -> Steps: ...

    def requests(self, signal: str, slice_: str, first: int, end: int) -> Requests:
        """Of a busy slice, a sample of whole sessions."""
