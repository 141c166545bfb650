"""Whether a move that a window shows is part of an incident that is open."""

from collections.abc import Sequence
from datetime import datetime
from itertools import product
from typing import NamedTuple

import numpy as np

from casemill.traffic.drift.arrays import Flags
from casemill.traffic.drift.hourly.comparison import WindowComparison
from casemill.traffic.drift.hourly.lookback import LONGEST, Lookback
from casemill.traffic.drift.probe import Probe, mean_and_error
from casemill.traffic.drift.signals import SIGNALS, Cell
from casemill.traffic.drift.tables.series import Incident

TOGETHER = 4
"""Moves that begin within this many windows of each other can be one incident."""
_PLAINLY = 3.0
"""In standard errors."""
_KNOWN_BUCKETS = 24


class WindowMove(NamedTuple):
    cell: Cell
    began: int
    began_at: datetime
    seen: WindowComparison
    """The windows from `began` on."""


def is_cause(signal: str, effect: str) -> bool:
    return signal in SIGNALS[effect].follows


class Joining:
    def __init__(self, lookback: Lookback, probe: Probe, move: WindowMove) -> None:
        self._lookback, self._probe, self._move = lookback, probe, move
        self._layout, self._now = lookback.history.layout, lookback.latest.position

    def fits(self, incident: Incident) -> bool:
        move, cell = self._move, self._move.cell
        apart = abs(move.began_at - incident.began_at) / self._lookback.width
        if cell.signal == "topic" and "topic" in incident.signals:
            return self._is_its_topic(incident)
        if min(apart, abs(move.began - incident.began)) > TOGETHER or self._began_apart(incident):
            return False
        if "topic" in (cell.signal, incident.cell.signal) and cell.signal not in incident.signals:
            return self._topic_fits(incident)
        if cell.signal in incident.signals:
            # Whoever has been woken for one tenant must hear of the next.
            return not (incident.paged or incident.acknowledged or incident.resolved_at)
        if cell.slice and cell.slice in incident.slices:
            return True
        if any(is_cause(each, cell.signal) or is_cause(cell.signal, each) for each in incident.signals):
            return self._in_one_place(incident)
        return not cell.slice and incident.slices == [""] and self._share_a_version(incident)

    def _began_apart(self, incident: Incident) -> bool:
        """Whether one of the two was plainly not there yet, for whole windows after the other had begun."""
        began = self._lookback.position_at(self._move.began_at), self._lookback.position_at(incident.began_at)
        first, last = sorted(began)
        later = self._layout.column.get(self._move.cell if began[0] > began[1] else incident.cell)
        # The first window of a move is often only part of one.
        if later is None or last - first < 2 or self._now - first >= LONGEST:
            return False
        both, own = self._lookback.since(first), self._lookback.since(last)
        trials = both.sums[0, : last - first, later].sum()
        if not trials or not own.shift[later]:
            return False
        early = both.excess_by_window[: last - first, later].sum() / trials
        variance = own.variance_at(own.now.mean)[later] * (1 + own.now.trials[later] / trials)
        gap = abs(own.shift[later] - early) / np.sqrt(variance + own.wander[later] + 1e-30)
        return bool(early / own.shift[later] < 0.25 and gap > 2 * _PLAINLY)

    def _in_one_place(self, incident: Incident) -> bool:
        """Whether the two moves are spread alike over their two slices, as a cause and its effect are."""
        cell, seen, layout = self._move.cell, self._move.seen, self._layout
        if not layout.touching([cell.signal], incident.slices)[layout.column[cell]]:
            return False
        pairs = product((cell, incident.cell), (cell.slice, incident.cell.slice))
        columns = [layout.column.get(each._replace(slice=name), -1) for each, name in pairs]
        # A language has no mix of languages, a thin slice no figure, and counts are no means.
        if -1 in columns or not seen.enough[columns].all() or layout.is_count[columns].any():
            return True
        shift, noise = seen.shift[columns], np.sqrt(seen.sampling_variance[columns])
        if not shift[0] or not shift[3]:
            return True
        # Each as a part of what it is in its own slice. Their product is 1 if one is a multiple of the other.
        parts = shift[1] / shift[0], shift[2] / shift[3]
        errors = (
            np.hypot(noise[1], parts[0] * noise[0]) / shift[0],
            np.hypot(noise[2], parts[1] * noise[3]) / shift[3],
        )
        alike = parts[0] * parts[1]
        error = np.hypot(errors[0] * max(abs(parts[1]), 0.5), errors[1] * max(abs(parts[0]), 0.5))
        return bool(alike > 2 / 3 or 1 - alike < _PLAINLY * error)

    def _share_a_version(self, incident: Incident) -> bool:
        """What moves in all traffic just as a version arrives is one incident, if that version's requests hold both."""
        seen, lookback = self._move.seen, self._lookback
        first, last = self._move.began - TOGETHER, lookback.position_at(self._move.began_at) + 1
        excess = seen.excess_by_window.sum(axis=0)

        def holds(version: str, cell: Cell) -> bool:
            own, whole = (self._layout.column.get(cell._replace(slice=each)) for each in (version, ""))
            return (
                own is not None and whole is not None and excess[own] * excess[whole] > excess[whole] ** 2 / 2
            )

        return any(
            first <= at <= last and holds(version, self._move.cell) and holds(version, incident.cell)
            for version, at in lookback.new_versions().items()
        )

    @property
    def _span(self) -> tuple[datetime, datetime]:
        end = self._lookback.latest.start + self._lookback.width
        return max(self._move.began_at, end - TOGETHER * self._lookback.width), end

    def _is_its_topic(self, incident: Incident) -> bool:
        # One of an earlier release does not list its words.
        known = (incident.buckets or [incident.cell.category])[:_KNOWN_BUCKETS]
        return _shares_sessions(self._probe.worded([self._move.cell.category, *known], self._span).wrote)

    def _topic_fits(self, incident: Incident) -> bool:
        """Whether the sessions about the topic are the ones in which the other signal moved."""
        cell, buckets = self._move.cell, incident.buckets or [incident.cell.category]
        if cell.signal == "topic":
            cell, buckets = incident.cell, [cell.category]
        column = self._layout.column.get(cell)
        if column is None or not SIGNALS[cell.signal].sql:
            return cell.signal == "volume" and self._move.seen.shift[column or 0] > 0
        return self._explains(buckets, cell, float(self._move.seen.shift[column]))

    def _explains(self, buckets: Sequence[str], cell: Cell, shift: float) -> bool:
        worded, found = self._probe.worded(buckets[:3], self._span), self._probe.requests(cell, self._span)
        read, about = (
            np.isin(found.session, each) for each in (worded.session, worded.session[worded.wrote.any(1)])
        )
        (inside, one), (outside, other) = (mean_and_error(found, each) for each in (about, read & ~about))
        share = found.trials[about].sum() / max(found.trials[read].sum(), 1)
        gap = np.sign(shift) * (inside - outside)
        # A slice that is all about the topic has no other sessions to compare with.
        return bool(share > 0.8 or (gap > _PLAINLY * np.hypot(one, other) and gap * share > abs(shift) / 4))


def _shares_sessions(wrote: Flags) -> bool:
    """Whether the first bucket's words go with those of any other. Without text to read, they are taken to."""
    new, known = wrote[:, 0], wrote[:, 1:]
    if new.sum() < 10 or new.all():
        return True
    with_it, without = known[new].mean(axis=0), known[~new].mean(axis=0)
    usual = known.mean(axis=0)
    noise = np.sqrt(usual * (1 - usual) * (1 / new.sum() + 1 / (~new).sum()))
    return bool((with_it - without > _PLAINLY * noise).any())
