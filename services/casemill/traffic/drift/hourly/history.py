"""A series' windows as arrays, with a column for each cell."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from casemill.lib.stats.shares import Floats
from casemill.traffic.drift.arrays import Flags, Ints
from casemill.traffic.drift.hourly.aggregate import Profile, counted
from casemill.traffic.drift.signals import ANSWERED, BY_THE_CLOCK, SIGNALS, Cell
from casemill.traffic.drift.slices import dimension_of
from casemill_contracts.dimensions import TOPIC, VERSIONS

MAX_CELLS = 12_000


class Layout:
    """What each column is."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        self.cells = list(cells)
        self.column = column = {cell: index for index, cell in enumerate(self.cells)}
        self.signal, self.category, self.slice = np.array(self.cells, dtype=str).reshape(-1, 3).T
        self.dimension = np.array([cell.dimension for cell in self.cells], dtype=str)
        kinds = np.array([SIGNALS[cell.signal].kind for cell in self.cells], dtype=str)
        self.is_size, self.is_never, self.is_count = kinds == "size", kinds == "never", kinds == "count"
        self.is_volume, self.is_topic = self.signal == "volume", self.signal == "topic"
        self.by_the_clock = np.isin(self.signal, BY_THE_CLOCK)
        self.direction = np.array([SIGNALS[cell.signal].direction for cell in self.cells])
        self.trials_from: Ints = np.array(
            [column.get(Cell(c.signal, "", c.slice), i) for c, i in column.items()]
        )
        self.overall: Ints = np.array([column.get(Cell(c.signal, c.category), i) for c, i in column.items()])
        # A version's volume moves with every rollout, and the mixes watch that of languages and tools.
        mirrored = self.is_volume & np.isin(self.dimension, (*VERSIONS, "language", "tool", TOPIC))
        self.watched = ~mirrored & ~((kinds == "mix") & (self.category == ""))
        self.watched &= ~((self.signal == "cost") & (self.category == ANSWERED))
        self.answered: Ints = np.array(
            [column.get(c._replace(category=ANSWERED), -1) if c.signal == "cost" else -1 for c in column]
        )
        """For a cost, the column that says how much of the traffic has one."""
        self.scale = np.array([SIGNALS[cell.signal].scale for cell in self.cells])
        # Each signal has an equal share of the false alarms, so a thousand topics do not blunt the rest.
        # The topics' slices, which are many too, have one share together.
        families = np.where(self.dimension == TOPIC, "", self.signal)
        tests = Counter(families[self.watched].tolist())
        self.tests = np.array([max(tests[family], 1) * len(tests) for family in families.tolist()])

    def touching(self, signals: Sequence[str], slices: Sequence[str]) -> Flags:
        """The cells of some signals that share requests with some slices. Two tenants share none."""
        apart = np.isin(self.dimension, [dimension_of(each) for each in slices])
        touched: Flags = np.isin(self.signal, signals) & (~apart | np.isin(self.slice, slices))
        return touched


@dataclass
class Window:
    position: int
    start: datetime
    columns: Ints
    sums: Floats

    @property
    def hour(self) -> int:
        """Of the week."""
        return self.start.weekday() * 24 + self.start.hour


class History:
    def __init__(self) -> None:
        self.layout = Layout([Cell("volume")])
        self.windows: list[Window] = []
        self.first_seen: dict[str, int] = {}
        """The position at which each slice first had traffic."""

    def append(self, position: int, start: datetime, profile: Profile) -> None:
        if new := [cell for cell in profile if cell not in self.layout.column]:
            self._make_room(len(new), profile)
            self.layout = Layout([*self.layout.cells, *new])
            self.first_seen = {cell.slice: position for cell in new} | self.first_seen
        columns = np.array([self.layout.column[cell] for cell in profile], int)
        sums = np.array(list(profile.values()), float).reshape(-1, 4).T
        self.windows.append(Window(position, start, columns, sums))

    def with_silent_slices(self, profile: Profile, max_slices: int) -> Profile:
        """A known slice that is missing had no traffic, unless busier ones may have crowded it out."""
        present = Counter(cell.dimension for cell in profile if cell.signal == "volume")
        known = (self.layout.cells[index] for index in np.flatnonzero(self.layout.is_volume))
        return {cell: counted(0, 0) for cell in known if present[cell.dimension] < max_slices} | profile

    def dense(self, windows: Sequence[Window]) -> Floats:
        """The four sums, by window and column. A category that is missing was seen no times."""
        sums = np.zeros((4, len(windows), len(self.layout.cells)))
        for row, window in enumerate(windows):
            sums[:, row, window.columns] = window.sums
        for trials in (sums[0], sums[3]):
            trials[:] = trials[:, self.layout.trials_from]
        return sums

    def since(self, position: int) -> list[Window]:
        return [window for window in self.windows if window.position >= position]

    def _make_room(self, wanted: int, profile: Profile) -> None:
        """Where values come and go without end, forget the cells that were seen least."""
        cells = self.layout.cells
        if len(cells) + wanted <= MAX_CELLS:
            return
        seen = np.zeros(len(cells))
        for window in self.windows:
            seen[window.columns] += window.sums[1] > 0
        seen[[cell in profile or (not cell.slice and not cell.category) for cell in cells]] = np.inf
        np.maximum.at(seen, self.layout.trials_from, seen)
        keep = np.isinf(seen) | (seen > np.median(seen))
        moved_to = np.cumsum(keep) - 1
        for window in self.windows:
            kept = keep[window.columns]
            window.columns, window.sums = moved_to[window.columns[kept]], window.sums[:, kept]
        self.layout = Layout(cell for cell, kept in zip(cells, keep, strict=True) if kept)
        slices = set(self.layout.slice.tolist())
        self.first_seen = {name: at for name, at in self.first_seen.items() if name in slices}
