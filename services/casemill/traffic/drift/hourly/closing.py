"""Closes a series' windows: sums them up in batches, judges each, and commits each batch once."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime
from typing import Any, Protocol

import numpy as np

from casemill.lib.stats.shares import Floats
from casemill.platform.stage import Context
from casemill.traffic.assembly.public import organisations
from casemill.traffic.drift.alerting import AlertWriter
from casemill.traffic.drift.hourly import aggregate
from casemill.traffic.drift.hourly.blips import BLIP
from casemill.traffic.drift.hourly.lookback import KEPT_WINDOWS
from casemill.traffic.drift.hourly.monitor import Monitor, WindowResult
from casemill.traffic.drift.hourly.reference import MIN_WINDOWS
from casemill.traffic.drift.live.downtime import Downtime
from casemill.traffic.drift.live.gaps import Gaps
from casemill.traffic.drift.probe import StoredProbe
from casemill.traffic.drift.signals import EXPOSURE
from casemill.traffic.drift.tables.alerts import AlertChangeRow
from casemill.traffic.drift.tables.fast import Episode
from casemill.traffic.drift.tables.profiles import ProfileRow, Verdict, stored_profiles, volumes
from casemill.traffic.drift.tables.series import Incident, Series, find_series, latest_pin
from casemill.traffic.drift.traffic import Traffic, requests_by_window
from casemill_contracts.base import Origin

_BATCH_WINDOWS = 96
_BATCH_REQUESTS = 100_000
_MAX_IDLE_WINDOWS = 48
"""After this many empty windows, the rest of a silence is skipped."""
_NEVER_DOWN = Downtime()


def windows_to_judge(
    series: Series, requests: Mapping[datetime, int], start: datetime, end: datetime, down: Downtime
) -> Iterator[tuple[datetime, int]]:
    """Each window, with the length of the silence that it is in. A stray date must not cost a million."""
    width, judged, idle = series.width, series.windows, series.idle_windows
    for busy in (*requests, end):
        while start < busy and judged >= MIN_WINDOWS and idle < _MAX_IDLE_WINDOWS:
            # A window that we slept through is no silence, and must not count against an open incident.
            if down.share_of(start, width) < 1:
                judged, idle = judged + 1, idle + 1
                yield start, idle
            start += width
        if busy < end:
            start, judged, idle = busy + width, judged + 1, 0
            yield busy, idle


def _batches(
    windows: Iterator[tuple[datetime, int]], requests: Mapping[datetime, int]
) -> Iterator[dict[datetime, int]]:
    batch: dict[datetime, int] = {}
    for start, idle in windows:
        batch[start] = idle
        if len(batch) == _BATCH_WINDOWS or sum(requests.get(each, 0) for each in batch) >= _BATCH_REQUESTS:
            yield batch
            batch = {}
    if batch:
        yield batch


def series_or_new(context: Context, name: str, origin: Origin, seconds: int) -> Series:
    new = Series(series=name, origin=origin, window_seconds=seconds, written_at=context.now())
    return find_series(context.store, name) or new


class FastPath(Protocol):
    """The fast path, as the hourly one hears of it."""

    def episodes(
        self, until: datetime, incidents: Sequence[Incident], writer: AlertWriter
    ) -> Sequence[Episode]:
        """What it has paged for, up to that time at least."""

    def unchanged(self) -> AbstractContextManager[None]:
        """Holds it still while the windows that heard of those are committed."""


class WindowCloser:
    """Keeps a series' history in memory. After a failure it is ahead of the store, and must be dropped."""

    def __init__(self, context: Context, series: Series, before: datetime | None = None) -> None:
        """With `before`, it knows only the windows before that time, and is ready to `reopen` the others."""
        self._context, self.series = context, series
        pin = latest_pin(context.store, series.series)
        self.pinned = pin.range if pin else None
        blip = min(BLIP, context.settings.drift.window)
        self._monitor = Monitor(series.series, series.width, list(series.incidents), self.pinned, blip)
        self._reopened = list(
            volumes(context.store, series.series, before, series.closed_until) if before else ()
        )
        kept = series.model_copy(
            update={
                "closed_until": before or series.closed_until,
                "windows": series.windows - len(self._reopened),
            }
        )
        # A tenant that the settings have since named keeps the reference that it had as a hash.
        named = {f"tenant={hashed}": f"tenant={name}" for hashed, name in organisations(context).items()}
        for window in stored_profiles(context.store, kept, KEPT_WINDOWS, self.pinned, named):
            self._monitor.history.append(*window)

    def close(self, traffic: Traffic, fast: FastPath, down: Downtime = _NEVER_DOWN) -> None:
        """Close the windows of the traffic that are not closed yet."""
        requests = requests_by_window(self._context.store, traffic)
        start, end, edges = self.series.closed_until, traffic.end, set()
        if traffic.origin == "import":
            # A file begins and ends in the middle of a window, and says nothing of the time around it.
            edges = {min(requests, default=end), max(requests, default=end)}
            start, end = max(start, min(edges)), max(edges) + traffic.width
        requests = {window: count for window, count in requests.items() if window >= start}
        for batch in _batches(windows_to_judge(self.series, requests, start, end, down), requests):
            self._hear_decisions()
            writer = AlertWriter(self._context, self.series, traffic)
            rows = self._judge(traffic, fast, down, batch, requests, edges, writer, self.series.windows)
            outcome = writer.outcome()
            outcome.rows += rows
            outcome.marks.append(self._advance(max(batch) + traffic.width, len(batch), batch[max(batch)]))
            with fast.unchanged():
                self._context.pipeline.commit("drift", outcome)

    def reopen(self, traffic: Traffic, fast: FastPath, down: Downtime) -> None:
        """Judge closed windows again, with the requests that they lacked."""
        requests, old = requests_by_window(self._context.store, traffic), self._reopened
        starts, first = sorted({*old, *requests}), self.series.windows - len(old)
        self._hear_decisions()
        # A window that was skipped as empty now takes a position, and moves the later ones on.
        self._monitor.rewind(
            first,
            first + len(starts) - 1,
            lambda at: at if at < first else first + starts.index(old[at - first]),
        )
        writer, rows = AlertWriter(self._context, self.series, traffic), list[ProfileRow]()
        for batch in _batches(((start, 0) for start in starts), requests):
            rows += self._judge(traffic, fast, down, batch, requests, set(), writer, first + len(rows))
        idle = sum(start > max(requests) for start in starts)
        outcome = writer.outcome()
        # The windows come last: until they hold the late requests, a crash has them judged again.
        outcome.marks += [self._advance(self.series.closed_until, len(starts) - len(old), idle), *rows]
        with fast.unchanged():
            self._context.pipeline.commit("drift", outcome)

    def _hear_decisions(self) -> None:
        incidents = {incident.alert_id: incident for incident in self._monitor.incidents}
        for change in self._context.store.among(AlertChangeRow, "alert_id", incidents):
            incident = incidents[change.alert_id]
            if change.state == "accepted":
                incident.accepted = True
                incident.ended = self.series.windows - 1 if incident.ended is None else incident.ended
            elif change.state == "resolved" and change.window_end is None:
                incident.resolved_at = min(change.at, incident.resolved_at or change.at)
            elif change.state == "acknowledged":
                incident.acknowledged = True

    def _judge(
        self,
        traffic: Traffic,
        fast: FastPath,
        down: Downtime,
        batch: Collection[datetime],
        requests: Mapping[datetime, int],
        edges: set[datetime],
        writer: AlertWriter,
        first: int,
    ) -> list[ProfileRow]:
        context, monitor = self._context, self._monitor
        traffic = replace(traffic, start=min(batch), end=max(batch) + traffic.width)
        max_slices, now = context.settings.drift.max_slices, context.now()
        summed = aggregate.profiles(context.store, traffic, max_slices)
        profiles = {start: summed.get(start, {}) for start in batch}
        if traffic.origin == "live":
            aggregate.add_faults(context.store, traffic, profiles)
        gaps, probe, rows = Gaps(context.store, traffic, down), StoredProbe(context.store, traffic), []
        for position, (start, profile) in enumerate(profiles.items(), first):
            profile = gaps.unaffected_part(start, monitor.history.with_silent_slices(profile, max_slices))
            if start in edges or position == 0:
                profile = {cell: sums for cell, sums in profile.items() if cell.signal != "volume"}
            episodes = fast.episodes(start + traffic.width, monitor.incidents, writer)
            result = monitor.judge(position, start, profile, probe, episodes)
            writer.note(result, start + traffic.width)
            window = {"window_start": start, "position": position, "requests": requests.get(start, 0)}
            rows.append(ProfileRow(series=self.series.series, written_at=now, **window, **_arrays(result)))
        return rows

    def _advance(self, closed_until: datetime, added: int, idle: int) -> Series:
        self.series = self.series.model_copy(
            update={
                "closed_until": closed_until,
                "windows": self.series.windows + added,
                "idle_windows": idle,
                "incidents": tuple(self._monitor.incidents),
                "written_at": self._context.now(),
            }
        )
        return self.series


def _arrays(result: WindowResult) -> dict[str, Any]:
    seen = result.window
    layout = seen.layout
    # A category that neither occurs nor is expected says nothing.
    kept = (seen.now.trials > 0) & ((layout.category == "") | (seen.now.mean > 0) | (seen.expected > 0))

    def natural(mean: Floats) -> Floats:
        counts = np.where(layout.is_count | layout.is_never, mean * EXPOSURE, np.minimum(mean, 1))
        values = np.where(layout.is_size, np.expm1(np.minimum(mean, 60)), counts)
        scaled: Floats = np.maximum(values, 0).round(5) / layout.scale
        return scaled

    judged = np.where(result.enough, Verdict.STEADY, Verdict.TOO_LITTLE_DATA)
    arrays = {
        "signal": layout.signal,
        "category": layout.category,
        "slice": layout.slice,
        **dict(zip(aggregate.Sums._fields, seen.sums[:, 0], strict=True)),
        "value": natural(seen.now.mean),
        "expected": natural(seen.expected),
        "low": natural(seen.band[0]),
        "high": natural(seen.band[1]),
        "score": result.score.round(1),
        "verdict": np.where(layout.watched, np.where(result.moved, Verdict.MOVED, judged), Verdict.UNWATCHED),
    }
    return {name: array[kept].tolist() for name, array in arrays.items()}
