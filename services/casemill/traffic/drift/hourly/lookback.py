"""Chooses the windows on both sides of a comparison, so that an incident never becomes its own reference."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import numpy as np

from casemill.lib.stats.shares import Floats, ratio
from casemill.traffic.drift.arrays import Flags
from casemill.traffic.drift.hourly.comparison import WindowComparison
from casemill.traffic.drift.hourly.history import History, Window
from casemill.traffic.drift.hourly.reference import MIN_WINDOWS, Reference, fit
from casemill.traffic.drift.signals import FAILURES, Cell
from casemill.traffic.drift.slices import dimension_of
from casemill.traffic.drift.tables.series import Incident
from casemill_contracts.dimensions import VERSIONS

LONGEST = 16
REFERENCE_WINDOWS = 504
"""Three weeks of hours."""
_REFIT_EVERY = 12
_SAME_TIME = timedelta(hours=3)
KEPT_WINDOWS = REFERENCE_WINDOWS + _REFIT_EVERY + LONGEST


class Lookback:
    def __init__(
        self, width: timedelta, incidents: list[Incident], pinned: tuple[datetime, datetime] | None
    ) -> None:
        self.history, self.width, self.incidents, self.pinned = History(), width, incidents, pinned
        self._references: dict[int, Reference] = {}
        self._comparisons: dict[int, WindowComparison] = {}
        self._predecessors: dict[str, str] = {}
        self._assumed: object = None

    @property
    def latest(self) -> Window:
        return self.history.windows[-1]

    def advance(self) -> None:
        """Call it when a window has been appended."""
        oldest = self.latest.position - KEPT_WINDOWS
        self.history.windows = [w for w in self.history.windows if w.position > oldest or self._is_pinned(w)]
        self.incidents[:] = [each for each in self.incidents if self._still_matters(each)]
        self._predecessors = dict(self._find_predecessors())
        self._comparisons.clear()
        needed = self.latest.position - LONGEST - _REFIT_EVERY
        self._references = {end: each for end, each in self._references.items() if end >= needed}

    def since(self, first: int) -> WindowComparison:
        """The windows from a position on (the last 16 at most), against what came before them."""
        first = max(first, self.latest.position - LONGEST + 1)
        assumed = (
            self.history.layout,
            self._predecessors,
            [(i.began, i.ended, i.accepted, *i.signals, *i.slices) for i in self.incidents],
        )
        if assumed != self._assumed:
            self._assumed, self._references, self._comparisons = assumed, {}, {}
        if first not in self._comparisons:
            # Once the history is long, a few windows more hardly change the reference.
            end = first - first % _REFIT_EVERY if first >= 96 else first
            if end not in self._references:
                self._references[end] = self._fit(end)
            windows = self.history.since(first)
            sums = self.history.dense(windows)
            for incident in self.incidents:
                if incident.ended is not None and incident.ended >= first and not incident.accepted:
                    self._leave_out(sums, self._during(incident, windows), incident)
            hours = [window.hour for window in windows]
            self._comparisons[first] = WindowComparison(
                self.history.layout, self._references[end], sums, hours
            )
        return self._comparisons[first]

    def position_at(self, moment: datetime) -> int:
        """Of the first window that ends after it."""
        later = (w.position for w in self.history.windows if w.start + self.width > moment)
        return next(later, self.latest.position)

    def _fit(self, end: int) -> Reference:
        earlier = [window for window in self.history.windows if window.position < end]
        windows = [w for w in earlier if w.position >= end - REFERENCE_WINDOWS or self._is_pinned(w)]
        positions = np.array([window.position for window in windows], int)
        sums, layout = self.history.dense(windows), self.history.layout
        for version, predecessor in self._predecessors.items():
            before = positions < self.history.first_seen[version]
            for column in np.flatnonzero(layout.slice == version):
                if (
                    source := layout.column.get(layout.cells[column]._replace(slice=predecessor))
                ) is not None:
                    sums[:, before, column] = sums[:, before, source]
        if self.pinned:
            self._keep_pinned(sums, windows)
        for incident in self.incidents:
            if incident.accepted:
                self._leave_out(sums, positions < incident.began, incident)
            elif not self._is_rhythm(incident):
                self._leave_out(sums, self._during(incident, windows), incident)
        inherited = np.isin(layout.slice, list(self._predecessors))
        return fit(layout, sums, [window.hour for window in windows], self.width, inherited)

    def _keep_pinned(self, sums: Floats, windows: Sequence[Window]) -> None:
        """What was accepted as the new normal after the pinned range has a rolling reference again."""
        assert self.pinned
        fixed = np.ones(sums.shape[-1], bool)
        for incident in self.incidents:
            if incident.accepted and incident.began_at >= self.pinned[1]:
                fixed &= ~self.history.layout.touching(incident.signals, incident.slices)
        sums *= np.array([self._is_pinned(window) for window in windows], bool)[:, None] | ~fixed

    def _leave_out(self, sums: Floats, windows: Flags, incident: Incident) -> None:
        columns = self.history.layout.touching(incident.signals, incident.slices)
        sums[:, windows[:, None] & columns] = 0

    def _is_pinned(self, window: Window) -> bool:
        return self.pinned is not None and self.pinned[0] <= window.start < self.pinned[1]

    def _during(self, incident: Incident, windows: Sequence[Window]) -> Flags:
        last = np.inf if incident.ended is None else incident.ended
        return np.array([incident.began <= window.position <= last for window in windows], bool)

    def _still_matters(self, incident: Incident) -> bool:
        return incident.ended is None or incident.ended >= self.history.windows[0].position

    def _is_rhythm(self, incident: Incident) -> bool:
        """What came and went at about the same hour a day or a week apart belongs in the reference."""
        if incident.ended is None or incident.fast:
            return False
        if incident.cell.signal in FAILURES and not incident.by_mix:
            return False
        return incident.maybe_rhythm or any(
            abs(abs(other.began_at - incident.began_at) - timedelta(days=days)) <= _SAME_TIME
            for other in self.incidents
            for days in (1, 7)
            if other.ended is not None and other.cell.signal == incident.cell.signal
        )

    def new_versions(self) -> dict[str, int]:
        """Models and prompt versions that arrived once there was a history, and when."""
        known_from = self.history.windows[0].position + MIN_WINDOWS
        return {
            name: position
            for name, position in self.history.first_seen.items()
            if dimension_of(name) in VERSIONS and position >= known_from
        }

    def _find_predecessors(self) -> Iterator[tuple[str, str]]:
        """A new version has no past of its own, so it inherits that of the one whose traffic it took."""
        layout = self.history.layout
        for version, arrived in self.new_versions().items():
            if version in self._predecessors and arrived < self.latest.position - LONGEST:
                yield version, self._predecessors[version]
                continue
            around = [w for w in self.history.since(arrived - LONGEST) if w.position <= arrived + LONGEST]
            siblings = np.flatnonzero(layout.is_volume & (layout.dimension == dimension_of(version)))
            requests = self.history.dense(around)[1][:, [*siblings, layout.column[Cell("volume")]]]
            earlier = np.array([window.position < arrived for window in around])
            before, after = (
                ratio(each[:-1], each[-1:]) for each in (earlier @ requests, ~earlier @ requests)
            )
            if (before > after).any():
                yield version, str(layout.slice[siblings[np.argmax(before - after)]])
