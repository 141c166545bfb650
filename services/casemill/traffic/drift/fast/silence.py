"""Finds that all traffic, an application or a tenant has stopped, at a time when it never does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from casemill.traffic.drift.fast.findings import Finding, FindingUpdate
from casemill.traffic.drift.fast.steps import DAY, HOUR, MINUTE, Source, Steps, moment_of
from casemill.traffic.drift.signals import Cell
from casemill.traffic.drift.slices import dimension_of
from casemill_contracts.api.drift import SignalLevel

MAX_SENDERS = 100
_LEAST = 6
"""The shortest silence, in steps."""
_NOTED = MINUTE + 1
_TIMES_THE_USUAL = 4
_MISSING = 200
"""How many requests must be missing."""
_FIRST_DAY_RATE = 60 / MINUTE
_TOGETHER = 10 * MINUTE
_NEVER = 2**62

Blind = Sequence[tuple[int, int]]


class Pulse(BaseModel):
    born: int
    last: int
    requests: float = 0
    """Halved each day."""
    pauses: dict[int, int] = {}
    """The longest that touched each hour of the last week."""
    patience: int | None = None
    """How long the present pause may last, once it has been looked into."""
    rate: float = 0
    """Requests a step before it."""
    silent: bool = False

    def usual_pause(self, name: str) -> int:
        if dimension_of(name) == "tenant":  # one that ever stops, such as a batch job, may stop at any time
            return max(self.pauses.values(), default=0)
        hour = self.last // HOUR
        days = [
            max(self.pauses.get(hour - 24 * day + later, 0) for later in range(3))
            for day in range(1, min((self.last - self.born) // DAY, 7) + 1)
        ]
        # Most days count, and last week's. A weekend does not excuse a Tuesday.
        return max([0, *sorted(days)[len(days) // 2 :][:1], *days[6:]])

    def note(self, end: int) -> None:
        for hour in range(max(self.last, end - 8 * DAY) // HOUR, end // HOUR + 1):
            self.pauses[hour] = max(self.pauses.get(hour, 0), end - self.last - 1)

    def look_into(self, name: str, source: Source) -> None:
        """Set the patience by how steady the last half hour was."""
        first_day = self.last - self.born < DAY
        span = min(30 * MINUTE, self.last - self.born) // 5
        self.patience = _NEVER
        if span < MINUTE - 1 or (first_day and name):
            return
        steps = source.steps(self.last - 5 * span, self.last + 1)
        rows = steps.rows_of(name)
        at = steps.step[rows] - (self.last - 5 * span)
        self.rate = float(np.bincount(at // span, steps.requests[rows], 6)[:5].min()) / span
        if self.rate >= (_FIRST_DAY_RATE if first_day else 0.1):
            pause = int(np.diff(at, prepend=-1).max()) - 1
            self.patience = max(_TIMES_THE_USUAL * pause, round(_MISSING / self.rate))


class Silences(BaseModel):
    pulses: dict[str, Pulse] = {}
    day: int = 0
    open: dict[str, Finding] = {}
    """By slice."""

    def advance(
        self, source: Source, steps: Steps, first: int, end: int, blind: Blind
    ) -> list[FindingUpdate]:
        """The range has no request, or lies within one day."""
        busy = self._admit(steps)
        events = [
            event
            for name, pulse in self.pulses.items()
            for event in self._pauses(name, pulse, [*busy.get(name, ()), end], source, blind)
        ]
        news = []
        for step, _, name, found in sorted(events, key=lambda event: event[:3]):
            at = moment_of(step)
            if found is None:
                if finding := self.open.pop(name, None):
                    ended = replace(finding, until=moment_of(step - 1))
                    news.append(FindingUpdate("ended", at, ended, "Requests are arriving again"))
            elif not self._is_told(found):
                self.open[name] = found
                news.append(FindingUpdate("started", at, found, "No request has arrived"))
        if end // DAY > self.day:
            self._end_day(end // DAY)
        return news

    def _is_told(self, found: Finding) -> bool:
        near = moment_of(_TOGETHER) - moment_of(0)
        return "" in self.open or any(abs(found.onset - each.onset) <= near for each in self.open.values())

    def _admit(self, steps: Steps) -> dict[str, list[int]]:
        """The steps in which each sender was busy. It is watched from the first with three requests."""
        order = np.argsort(steps.slice, kind="stable")
        bounds = np.searchsorted(steps.slice[order], np.arange(len(steps.names) + 1))
        busy = {}
        for n, name in enumerate(steps.names):
            if dimension_of(name) not in ("", "app", "tenant"):
                continue
            rows = order[bounds[n] : bounds[n + 1]]
            if name not in self.pulses:
                rows = rows[np.logical_or.accumulate(steps.requests[rows] >= 3)]
                if not len(rows):
                    continue
                self.pulses[name] = Pulse(born=steps.step[rows[0]], last=steps.step[rows[0]])
            self.pulses[name].requests += int(steps.requests[rows].sum())
            busy[name] = steps.step[rows].tolist()
        return busy

    def _pauses(
        self, name: str, pulse: Pulse, steps: list[int], source: Source, blind: Blind
    ) -> Iterator[tuple[int, int, str, Finding | None]]:
        """Each silence and each return. The last of `steps` is the end of the range, and not a busy one."""
        breadth = ("", "app", "tenant").index(dimension_of(name))
        for step in steps:
            if step - pulse.last > _NOTED:
                unseen = [until for since, until in blind if since < step and until > pulse.last]
                if due := self._due(name, pulse, step, max([pulse.last + 1, *unseen]), source):
                    pulse.silent = True
                    yield due, breadth, name, _finding(name, pulse, due)
                if step == steps[-1]:
                    break
                if pulse.silent:
                    yield step + 1, breadth, name, None
                elif not unseen:
                    pulse.note(step)
                pulse.patience, pulse.silent = None, False
            if step != steps[-1]:
                pulse.last = step

    def _due(self, name: str, pulse: Pulse, now: int, since: int, source: Source) -> int | None:
        if pulse.silent or now - since < _LEAST or pulse.patience == _NEVER:
            return None
        least = max(_LEAST, _TIMES_THE_USUAL * pulse.usual_pause(name))
        if now - since < least or least > 2 * HOUR:
            return None
        if pulse.patience is None:
            pulse.look_into(name, source)
        due = since + max(least, pulse.patience or 0)
        return due if due <= now and due - since <= 2 * HOUR else None

    def _end_day(self, day: int) -> None:
        for pulse in self.pulses.values():
            pulse.requests *= 0.5 ** min(day - self.day, 100)
            pulse.pauses = {hour: pause for hour, pause in pulse.pauses.items() if hour >= (day - 7) * 24}
        ranked = sorted(
            self.pulses, key=lambda name: (name not in self.open, -self.pulses[name].requests, name)
        )
        self.pulses, self.day = {name: self.pulses[name] for name in ranked[:MAX_SENDERS]}, day

    def close(self, key: str, accepted: bool) -> None:
        """A silence that is accepted is learned when it ends, as any pause is."""
        for name in [name for name, finding in self.open.items() if finding.key == key]:
            del self.open[name]
            for pulse in self.pulses.values() if accepted else ():
                if pulse.silent and abs(pulse.last - self.pulses[name].last) <= _TOGETHER:
                    pulse.silent, pulse.patience = False, _NEVER


def _finding(name: str, pulse: Pulse, now: int) -> Finding:
    usual = pulse.rate * HOUR
    counted = round(pulse.rate * min(30 * MINUTE, pulse.last - pulse.born) / 5)
    margin = min(1.96 * (5 / counted) ** 0.5, 1)  # in sessions of about five requests
    return Finding(
        key=f"volume {name} {now}",
        cell=Cell("volume", "", name),
        overlaps=(),
        onset=moment_of(pulse.last + 1),
        until=moment_of(now),
        before=SignalLevel(value=usual, low=usual * (1 - margin), high=usual * (1 + margin), count=counted),
        after=SignalLevel(value=0, low=0, high=3.7 * HOUR / (now - pulse.last - 1), count=0),
    )
