"""Closes a series' windows: sums them up in batches, judges each, and commits each batch once."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from casemill.platform.step import Context
from casemill.traffic.drift import aggregate
from casemill.traffic.drift.alerting import Announcer
from casemill.traffic.drift.history import Floats
from casemill.traffic.drift.lookback import KEPT_WINDOWS
from casemill.traffic.drift.monitor import Monitor, WindowResult
from casemill.traffic.drift.reference import MIN_WINDOWS
from casemill.traffic.drift.signals import EXPOSURE
from casemill.traffic.drift.tables.alerts import AlertChangeRow
from casemill.traffic.drift.tables.profiles import ProfileRow, Verdict, stored_profiles
from casemill.traffic.drift.tables.series import Series, latest_pin
from casemill.traffic.drift.traffic import Traffic, requests_by_window

_BATCH_WINDOWS = 96
_BATCH_REQUESTS = 100_000
_MAX_IDLE_WINDOWS = 48
"""After this many empty windows, the rest of a silence is skipped."""


def windows_to_judge(
    series: Series, requests: Mapping[datetime, int], start: datetime, end: datetime
) -> Iterator[tuple[datetime, int]]:
    """Each window, with the length of the silence that it is in. A stray date must not cost a million."""
    width, judged, idle = series.width, series.windows, series.idle_windows
    for busy in (*requests, end):
        while start < busy and judged >= MIN_WINDOWS and idle < _MAX_IDLE_WINDOWS:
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


class Closer:
    """Keeps a series' history in memory. After a failure it is ahead of the store, and must be dropped."""

    def __init__(self, context: Context, series: Series) -> None:
        self._context, self.series = context, series
        pin = latest_pin(context.store, series.series)
        self.pinned = pin.range if pin else None
        self._monitor = Monitor(series.series, series.width, list(series.incidents), self.pinned)
        for window in stored_profiles(context.store, series, KEPT_WINDOWS, self.pinned):
            self._monitor.history.append(*window)

    def close(self, traffic: Traffic) -> None:
        """Close the windows of the traffic that are not closed yet."""
        requests = requests_by_window(self._context.store, traffic)
        start, end, edges = self.series.closed_until, traffic.end, set()
        if traffic.origin == "import":
            # A file begins and ends in the middle of a window, and says nothing of the time around it.
            edges = {min(requests, default=end), max(requests, default=end)}
            start, end = max(start, min(edges)), max(edges) + traffic.width
        requests = {window: count for window, count in requests.items() if window >= start}
        self._hear_decisions()
        for batch in _batches(windows_to_judge(self.series, requests, start, end), requests):
            part = replace(traffic, start=min(batch), end=max(batch) + traffic.width)
            self._close_batch(part, batch, requests, edges)

    def _hear_decisions(self) -> None:
        incidents = {incident.alert_id: incident for incident in self._monitor.incidents}
        for change in self._context.store.among(AlertChangeRow, "alert_id", incidents):
            if change.window_end is None and change.state in ("resolved", "accepted"):
                incident = incidents[change.alert_id]
                incident.accepted |= change.state == "accepted"
                incident.ended = self.series.windows - 1 if incident.ended is None else incident.ended

    def _close_batch(
        self,
        traffic: Traffic,
        batch: Mapping[datetime, int],
        requests: Mapping[datetime, int],
        edges: set[datetime],
    ) -> None:
        context, monitor = self._context, self._monitor
        max_slices, now = context.settings.drift.max_slices, context.now()
        summed = aggregate.profiles(context.store, traffic, max_slices)
        profiles = {start: summed.get(start, {}) for start in batch}
        if traffic.origin == "live":
            aggregate.add_faults(context.store, traffic, profiles)
        announcer, rows = Announcer(context, self.series, traffic), []
        for position, (start, profile) in enumerate(profiles.items(), self.series.windows):
            if start in edges or position == 0:
                profile = {cell: sums for cell, sums in profile.items() if cell.signal != "volume"}
            else:
                profile = monitor.history.with_silent_slices(profile, max_slices)
            judgement = monitor.judge(position, start, profile)
            announcer.note(judgement, start + traffic.width)
            window = {"window_start": start, "position": position, "requests": requests.get(start, 0)}
            rows.append(ProfileRow(series=self.series.series, written_at=now, **window, **_arrays(judgement)))
        self.series = self.series.model_copy(
            update={
                "closed_until": traffic.end,
                "windows": self.series.windows + len(batch),
                "idle_windows": batch[max(batch)],
                "incidents": tuple(monitor.incidents),
                "written_at": now,
            }
        )
        outcome = announcer.outcome()
        outcome.rows += rows
        outcome.marks.append(self.series)
        context.pipeline.commit("drift", outcome)


def _arrays(judgement: WindowResult) -> dict[str, Any]:
    seen = judgement.window
    layout = seen.layout
    # A category that neither occurs nor is expected says nothing.
    kept = (seen.now.trials > 0) & ((layout.category == "") | (seen.now.mean > 0) | (seen.expected > 0))

    def natural(mean: Floats) -> Floats:
        counts = np.where(layout.is_count | layout.is_never, mean * EXPOSURE, np.minimum(mean, 1))
        return np.maximum(np.where(layout.is_size, np.expm1(mean), counts), 0).round(5)

    judged = np.where(judgement.enough, Verdict.STEADY, Verdict.TOO_LITTLE_DATA)
    arrays = {
        "signal": layout.signal,
        "category": layout.category,
        "slice": layout.slice,
        **dict(zip(aggregate.Sums._fields, seen.sums[:, 0], strict=True)),
        "value": natural(seen.now.mean),
        "expected": natural(seen.expected),
        "low": natural(seen.band[0]),
        "high": natural(seen.band[1]),
        "score": judgement.score.round(1),
        "verdict": np.where(
            layout.watched, np.where(judgement.moved, Verdict.MOVED, judged), Verdict.UNWATCHED
        ),
    }
    return {name: array[kept].tolist() for name, array in arrays.items()}
