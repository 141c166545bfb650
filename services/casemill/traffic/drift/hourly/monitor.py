"""Judges one series, window by window: warns at once, pages on later data, and resolves."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from casemill.lib.ids import derive_id
from casemill.lib.stats.shares import Floats
from casemill.traffic.drift.arrays import Flags
from casemill.traffic.drift.explanation import Evidence
from casemill.traffic.drift.hourly.aggregate import Profile
from casemill.traffic.drift.hourly.blips import BLIP, outside_blips
from casemill.traffic.drift.hourly.comparison import WindowComparison
from casemill.traffic.drift.hourly.history import Layout
from casemill.traffic.drift.hourly.joining import TOGETHER, Joining, WindowMove, is_cause
from casemill.traffic.drift.hourly.locating import explain, is_silent, locate, shifted_share
from casemill.traffic.drift.hourly.lookback import LONGEST, Lookback
from casemill.traffic.drift.hourly.recovery import recovery
from casemill.traffic.drift.hourly.reference import MIN_WINDOWS
from casemill.traffic.drift.probe import Probe, mean_and_error
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.drift.tables.fast import Episode
from casemill.traffic.drift.tables.series import Incident
from casemill_contracts.api.drift import AlertState

LOOKBACKS = (1, 3, 6, 10, LONGEST)
WARN_ALPHA = 0.005
"""The chance of a false warning in a window, over all signals, slices and look-backs together."""
PAGE_ALPHA = 0.005


class StateChange(NamedTuple):
    alert_id: str
    state: AlertState
    why: str


@dataclass
class WindowResult:
    """What one window showed."""

    window: WindowComparison
    """That window alone."""
    score: Floats
    enough: Flags
    moved: Flags
    """These three are over all look-backs."""
    changes: list[StateChange] = field(default_factory=list)
    evidence: dict[str, tuple[Incident, Evidence]] = field(default_factory=dict)
    """By alert id, for the alerts about which there is news."""


class Monitor:
    def __init__(
        self,
        series: str,
        width: timedelta,
        incidents: list[Incident],
        pinned: tuple[datetime, datetime] | None = None,
        blip: timedelta = BLIP,
    ) -> None:
        self.series, self.incidents, self._blip = series, incidents, blip
        self.lookback = Lookback(width, incidents, pinned)
        self.history = self.lookback.history
        self._standing: dict[str, int | None] = {}
        """While windows are judged again: the incidents that were known, and where each ended."""
        self._caught_up_at = -1
        self._probe: Probe

    def rewind(self, first: int, last: int, position_of: Callable[[int], int]) -> None:
        """Prepare to judge the windows from `first` to `last` again, from a history without them.

        What was announced of them stands.
        """
        self._caught_up_at = last
        for incident in self.incidents:
            incident.began, incident.opened = position_of(incident.began), position_of(incident.opened)
            ended = None if incident.ended is None else position_of(incident.ended)
            # One that has ended is followed in silence, or its windows would be stored without their sums.
            again = ended is not None and ended >= first and not incident.accepted
            self._standing[incident.alert_id], incident.ended = ended, None if again else ended

    @property
    def _layout(self) -> Layout:
        return self.history.layout

    @property
    def _now(self) -> int:
        return self.lookback.latest.position

    @property
    def open(self) -> list[Incident]:
        return [i for i in self.incidents if i.ended is None and i.began - TOGETHER <= self._now]

    def _is_quiet(self, incident: Incident) -> bool:
        """Whether it is followed without a word."""
        return (
            incident.held
            or incident.resolved_at is not None
            or self._standing.get(incident.alert_id) is not None
        )

    def judge(
        self, position: int, start: datetime, profile: Profile, probe: Probe, episodes: Sequence[Episode] = ()
    ) -> WindowResult:
        """`episodes` are what the fast path has paged for."""
        self._probe = probe
        self.history.append(position, start, profile)
        for episode in {each.alert_id: each for each in episodes}.values():
            self._take_up(episode)
        for incident in self.incidents:
            if incident.ended is None and self._is_over(incident, position, start):
                incident.ended = position - 1
        self.lookback.advance()
        spans = [span for span in LOOKBACKS if span == 1 or span + MIN_WINDOWS <= len(self.history.windows)]
        looks = [self.lookback.since(position - span + 1) for span in spans]
        moved = np.array([look.moved(WARN_ALPHA / len(LOOKBACKS) / self._layout.tests) for look in looks])
        scores = np.array([look.score for look in looks])
        strongest = np.argmax(np.abs(scores) + 1e6 * moved, axis=0)
        result = WindowResult(
            window=looks[0],
            score=np.choose(strongest, scores),
            enough=np.any([look.enough for look in looks], axis=0),
            moved=np.logical_or.reduce(moved),
        )
        accounted = np.zeros_like(result.moved)
        for incident in self.open:
            self._follow(incident, result)
            accounted |= self._accounts_for(incident, looks[0], moved[0])
        for signal in SIGNALS if result.moved.any() else ():
            while (found := result.moved & ~accounted & (self._layout.signal == signal)).any():
                # Of a mix, name the category that grew.
                column = int(np.argmax(np.where(found, np.abs(result.score) + 1e3 * (result.score > 0), -1)))
                if reported := self._report(column, looks[strongest[column]], accounted, result):
                    accounted |= self._cells_of(reported)
                accounted[column] = True
        closed = {incident.alert_id for incident in self.incidents if self._is_quiet(incident)}
        result.changes = [change for change in result.changes if change.alert_id not in closed]
        result.evidence = {name: each for name, each in result.evidence.items() if name not in closed}
        if position == self._caught_up_at:
            for incident in self.incidents:
                if incident.ended is None:
                    incident.ended = self._standing.get(incident.alert_id)
            self._standing = {}
        return result

    def _take_up(self, episode: Episode) -> None:
        """What the fast path paged for is an incident here too, under the same id."""
        latest, width = self.lookback.latest, self.lookback.width
        incident = next((each for each in self.incidents if each.alert_id == episode.alert_id), None)
        if incident is None:
            over = episode.closed_at is not None and episode.closed_at <= latest.start - LONGEST * width
            if over or episode.began_at >= latest.start + width:
                return
            began = self.lookback.position_at(episode.began_at)
            incident = Incident(
                alert_id=episode.alert_id,
                cell=episode.cell,
                shift=episode.shift,
                signals=[],
                slices=[],
                began_at=episode.began_at,
                window_start=episode.raised_at,
                began=began,
                opened=began,
            )
            self.incidents.append(incident)
        if incident.ended is not None:
            return
        if episode.left_over and (incident.held or episode.key not in incident.fast):
            incident.cell, incident.shift, incident.opened = episode.cell, episode.left_over, self._now
        incident.paged, incident.held = True, not (episode.left_over or episode.closed_at)
        incident.fast = list(dict.fromkeys([*incident.fast, episode.key]))
        if episode.accepted:
            incident.accepted, incident.ended = True, self._now - 1
        incident.resolved_at = incident.resolved_at or episode.closed_at
        incident.signals = list(dict.fromkeys([*incident.signals, *episode.signals]))
        incident.slices = list(dict.fromkeys([*incident.slices, *episode.slices]))

    def _is_over(self, incident: Incident, position: int, start: datetime) -> bool:
        if (ended := self._standing.get(incident.alert_id)) is not None:
            return position > ended
        return (
            incident.resolved_at is not None and start >= incident.resolved_at and position > incident.opened
        )

    def _cells_of(self, incident: Incident) -> Flags:
        layout = self._layout
        other_words: Flags = layout.is_topic & ~np.isin(layout.category, incident.buckets)
        return layout.touching(incident.signals, incident.slices) & ~other_words

    def _accounts_for(self, incident: Incident, latest: WindowComparison, moved: Flags) -> Flags:
        """An incident in one slice must not hide a larger one that starts later."""
        cells = self._cells_of(incident)
        column = self._layout.column.get(incident.cell)
        if column is not None and self._now > incident.opened + TOGETHER and len(incident.slices) == 1:
            overall, excess = self._layout.overall[column], np.abs(latest.excess_by_window[-1])
            if moved[overall] and excess[overall] > 3 * excess[column] and latest.matters[column]:
                cells &= self._layout.slice == incident.cell.slice
        return cells

    def _report(
        self, column: int, look: WindowComparison, taken: Flags, result: WindowResult
    ) -> Incident | None:
        """Add a move to the incident that it is part of, or open one."""
        cell, began, began_at, seen = move = self._move(column, look, taken)
        score, column = abs(result.score[column]), self._layout.column[cell]
        if seen.reference.first_day and shifted_share(seen, column):
            return None  # tenants and languages take turns around the clock
        joining = Joining(self.lookback, self._probe, move)
        incident = next((each for each in self.open if self._fits(joining, each)), None)
        if incident is None:
            incident = Incident(
                alert_id=derive_id("alr", self.series, self.lookback.latest.start, cell),
                cell=cell,
                shift=seen.shift[column],
                signals=[],
                slices=[],
                began_at=began_at,
                window_start=self.lookback.latest.start,
                began=began,
                opened=self._now,
            )
            self.incidents.append(incident)
            why = f"Outside its normal range ({score:.1f} standard errors)"
            result.changes.append(
                StateChange(
                    incident.alert_id,
                    "warn",
                    "Even one of these raises an alert" if seen.layout.is_never[column] else why,
                )
            )
        elif is_cause(cell.signal, incident.cell.signal) and not incident.fast:
            incident.cell, incident.shift = cell, seen.shift[column]
        if incident.began_at >= self.lookback.latest.start + self.lookback.width:
            # Late requests show that it began earlier.
            incident.began, incident.began_at = min(began, incident.began), began_at
        incident.signals = list(dict.fromkeys([*incident.signals, cell.signal]))
        if cell.signal == "topic":
            incident.buckets = [*incident.buckets, cell.category]
        if not incident.slices or not self._layout.touching([cell.signal], incident.slices)[column]:
            incident.slices = [*incident.slices, cell.slice]
        if not incident.held and incident.cell in self._layout.column:
            self._describe(incident, result, seen if incident.began == began else None)
        return incident

    def _fits(self, joining: Joining, incident: Incident) -> bool:
        # What the missing requests show is news, and outlives the alert about their lack.
        lacked = incident.alert_id in self._standing and incident.cell.signal == "volume"
        return not lacked and joining.fits(incident)

    def _follow(self, incident: Incident, result: WindowResult) -> None:
        if incident.held:
            return
        column = self._layout.column.get(incident.cell)
        if why := self._recovery(incident, column):
            incident.ended = self._now
            result.changes.append(StateChange(incident.alert_id, "resolved", why))
            return
        if column is None or self._now <= incident.opened:
            return
        latest = self.lookback.since(self._now)
        if latest.now.trials[column] and latest.shift[column] / incident.shift > 0.5:
            if self._now <= incident.opened + TOGETHER and len(incident.slices) == 1 and not incident.fast:
                column = self._relocate(incident, column)
            self._describe(incident, result)
        # Only windows after the warning count, so that one blip cannot confirm itself.
        later = self.lookback.since(incident.opened + 1)
        confirmed = later.moved(PAGE_ALPHA)[column] and later.shift[column] * incident.shift > 0
        # Volume follows holidays and campaigns, which are no reason to wake anyone.
        if (
            confirmed
            and not incident.paged
            and (incident.cell.signal != "volume" or is_silent(later, column))
            and self._lasts(incident, later, column)
        ):
            incident.paged = True
            self._describe(incident, result)
            result.changes.append(StateChange(incident.alert_id, "page", "Confirmed on later traffic"))

    def _lasts(self, incident: Incident, later: WindowComparison, column: int) -> bool:
        """Whether the windows after the warning still show the move without their blips."""
        cell, layout = incident.cell, self._layout
        end = self.lookback.latest.start + self.lookback.width
        if end - incident.began_at <= self._blip:
            return False
        if not SIGNALS[cell.signal].sql:
            return True
        confirming = self.history.since(max(incident.opened + 1, self._now - LONGEST + 1))[0].start
        # In short windows, one blip can both warn and confirm.
        start = max(incident.began_at, confirming - 3 * self._blip)
        found, sign = self._probe.requests(cell, (start, end)), np.sign(incident.shift)
        expected = float(later.expected[column])
        kept = outside_blips(found, expected, sign, bool(layout.is_size[column]), self._blip)
        counted = found.second >= (confirming - start).total_seconds()
        if kept[counted].all():
            return True
        mean, error = mean_and_error(found, kept & counted)
        return bool(sign * (mean - expected) > max(later.tolerated[int(sign > 0)][column], 2.5 * error))

    def _recovery(self, incident: Incident, column: int | None) -> str | None:
        if incident.alert_id in self._standing:
            if self._now < self._caught_up_at or self._standing[incident.alert_id] is not None:
                return None
            if column is not None and incident.cell.signal == "volume" and incident.shift < 0:
                seen = self.lookback.since(incident.began)
                if seen.enough[column] and not (seen.matters[column] or is_silent(seen, column)):
                    return "The missing requests arrived late"
        return recovery(incident, column, self.lookback)

    def _relocate(self, incident: Incident, column: int) -> int:
        """The first window seldom shows where a move lies as well as the first few do."""
        taken = np.zeros(len(self._layout.cells), bool)
        for other in self.open:
            if other is not incident:
                taken |= self._layout.touching(other.signals, other.slices)
        if not taken[column]:
            column = locate(self.lookback.since(incident.began), column, taken)
            incident.cell = self._layout.cells[column]
            incident.slices = [incident.cell.slice]
        return column

    def _describe(
        self, incident: Incident, result: WindowResult, seen: WindowComparison | None = None
    ) -> None:
        column = self._layout.column[incident.cell]
        seen = seen or self.lookback.since(incident.began)
        since = self.lookback.since(self.lookback.position_at(incident.began_at))
        if since.matters[column]:
            seen = since
        elif not since.shift[column] * incident.shift > 0 or not since.now.trials[column]:
            since = seen
        if seen.shift[column] * incident.shift > 0:
            incident.shift, incident.usual = float(seen.shift[column]), float(seen.expected[column])
        if seen.reference.first_day:
            incident.maybe_rhythm = abs(incident.shift) < 1.5 * float(
                seen.tolerated[incident.shift > 0][column]
            )
        if self._now <= incident.opened + TOGETHER:
            # An effect that is too weak to be found now would otherwise open an alert of its own later.
            effects = list(self._effects(incident, seen))
            incident.signals = list(dict.fromkeys([*incident.signals, *effects]))
        start = self.history.since(self._now - len(since.excess_by_window) + 1)[0].start
        span = start, self.lookback.latest.start + self.lookback.width
        evidence = explain(seen, since, column, incident.signals, span)
        incident.by_mix, result.evidence[incident.alert_id] = evidence.cause == "mix", (incident, evidence)

    def _effects(self, incident: Incident, seen: WindowComparison) -> Iterator[str]:
        layout = self._layout
        stirred = (np.abs(seen.score) > 4) & (layout.slice == incident.cell.slice)
        for column in np.flatnonzero(stirred & ~np.isin(layout.signal, incident.signals)).tolist():
            if is_cause(incident.cell.signal, signal := layout.cells[column].signal):
                move = self._move(column, seen, np.zeros_like(stirred))
                if Joining(self.lookback, self._probe, move).fits(incident):
                    yield signal

    def _move(self, column: int, look: WindowComparison, taken: Flags) -> WindowMove:
        """When and where what was found in a cell lies."""
        began = self._now - look.onset(column) + 1
        began_at = self.history.since(began)[0].start
        seen = self.lookback.since(began)
        # With too few sessions since the onset, earlier windows are pooled with them.
        if not seen.matters[column]:
            began, seen = self._now - len(look.excess_by_window) + 1, look
        return WindowMove(self._layout.cells[locate(seen, column, taken)], began, began_at, seen)
