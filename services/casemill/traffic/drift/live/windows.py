"""Closes live windows as the watermark passes them, and reopens those whose requests or feedback came later."""

from dataclasses import replace
from datetime import datetime

from casemill.platform.db.times import EPOCH, window_start
from casemill.platform.stage import Context
from casemill.traffic.drift.fast.running.coordination import StoredEpisodes
from casemill.traffic.drift.hourly.closing import WindowCloser, series_or_new
from casemill.traffic.drift.hourly.lookback import REFERENCE_WINDOWS
from casemill.traffic.drift.live.arrivals import Timing
from casemill.traffic.drift.live.late_feedback import first_with_late_feedback
from casemill.traffic.drift.live.progress import Progress, progress
from casemill.traffic.drift.tables.clocks import Clocks, clocks_since
from casemill.traffic.drift.tables.profiles import first_window, volumes
from casemill.traffic.drift.tables.series import Series, latest_pin
from casemill.traffic.drift.traffic import Traffic, requests_by_window

_LATE_REQUESTS, _LATE_SHARE = 5, 0.01
"""A closed window is judged again once it has grown by both."""
_LONGEST_ABSENCE = 48
"""In windows: how far back arrivals are read after judging itself has been away."""


def live_series(context: Context) -> Series:
    seconds = int(context.settings.drift.window.total_seconds())
    return series_or_new(context, f"live-{seconds}s", "live", seconds)


class LiveWindows:
    def __init__(self, context: Context) -> None:
        self._context, self._timing = context, Timing.of(context.settings)
        self._closer: WindowCloser | None = None
        self._looked_at = EPOCH
        self.due: datetime | None = None
        """When the next window should close. Until there has been traffic, none should."""

    def advance(self, settled: datetime) -> bool:
        """Returns whether it looked at the traffic, which it does once in a grace period or when a window is due."""
        timing, store = self._timing, self._context.store
        if self.due and settled < min(self.due, self._looked_at + timing.grace):
            return False
        series = live_series(self._context)
        found = self._progress(settled, series)
        end = window_start(found.watermark, timing.window)
        oldest = max(series.closed_until - REFERENCE_WINDOWS * timing.window, EPOCH)
        traffic = Traffic(
            "live",
            series.closed_until,
            end,
            timing.window,
            self._context.settings.drift.attributes,
            clocks=clocks_since(store, oldest),
            doubted=Clocks(tuple(skew.clock for skew in found.skews), "doubted"),
            awaited={app: window_start(until, timing.window) for app, until in found.behind.items()},
        )
        closer, self._closer, fast = self._closer, None, StoredEpisodes(self._context, series.series)
        closed = replace(traffic, start=oldest, end=series.closed_until)
        if first := self._first_incomplete(series, closed, found.oldest_late, end > series.closed_until):
            closer = WindowCloser(self._context, series, before=first)
            closer.reopen(replace(closed, start=first), fast, found.down)
            series = closer.series
        if end > series.closed_until:
            closer = (
                closer if closer and self._is_current(closer, series) else WindowCloser(self._context, series)
            )
            closer.close(traffic, fast, found.down)
            series = closer.series
        self._closer, self._looked_at = closer, settled
        if series.windows:
            self.due = max(end, series.closed_until) + timing.window + timing.grace
        return True

    def _progress(self, settled: datetime, series: Series) -> Progress:
        """What it shows of senders' clocks is stored, and then allowed for."""
        store, timing = self._context.store, self._timing
        since = (
            max(min(series.closed_until, settled), settled - _LONGEST_ABSENCE * timing.window) - timing.memory
        )
        found = progress(store, timing, since, settled)
        if news := [*(skew.clock for skew in found.skews if skew.certain), *found.set_right]:
            store.insert(news)
            found = progress(store, timing, since, settled)
            # Windows may have closed without the requests that now count in them.
            moved = [
                window_start(clock.since, series.width) - series.width for clock in news if not clock.until
            ]
            found = replace(found, oldest_late=min([*moved, found.oldest_late or settled]))
        return found

    def _is_current(self, closer: WindowCloser, series: Series) -> bool:
        """Another worker may have led in between, and a person may have moved the pin."""
        pin = latest_pin(self._context.store, series.series)
        written = (closer.series.windows, closer.series.written_at) == (series.windows, series.written_at)
        return written and closer.pinned == (pin.range if pin else None)

    def _first_incomplete(
        self, series: Series, closed: Traffic, oldest_late: datetime | None, is_closing: bool
    ) -> datetime | None:
        """Feedback trickles in all the time, so it is looked for only when the next window closes."""
        store, found = self._context.store, []
        if series.windows and oldest_late:
            since = max(window_start(oldest_late, series.width), closed.start, first_window(store, series))
            found.append(self._first_grown(series, replace(closed, start=since)))
        if series.windows and is_closing:
            found.append(first_with_late_feedback(store, series.series, closed))
        return min(filter(None, found), default=None)

    def _first_grown(self, series: Series, closed: Traffic) -> datetime | None:
        if closed.start >= closed.end:
            return None
        judged = volumes(self._context.store, series.series, closed.start, closed.end)
        for start, requests in requests_by_window(self._context.store, closed).items():
            if requests - judged.get(start, 0) >= max(_LATE_REQUESTS, _LATE_SHARE * requests):
                return start
        return None
