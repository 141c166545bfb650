"""Which windows an imported file fills."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from casemill.platform.db.times import window_start
from casemill.traffic.drift.tables.series import Arrivals, ImportPlan, Series
from casemill.traffic.drift.traffic import Traffic

WANTED_WINDOWS = 24
_MOST_WINDOWS = 1000
_WIDTHS = [timedelta(seconds=seconds) for seconds in (3600, 1800, 900, 600, 300, 120, 60, 30, 10)]


def width_for(span: timedelta, usual: timedelta) -> timedelta:
    """The usual width, or the widest below it that gives a file a reference and something to judge."""
    widths = [usual, *(width for width in _WIDTHS if width < usual)]
    # The span leaves out the first and last of the rows, and a day's file is to get hours.
    return next((width for width in widths if span >= 0.85 * WANTED_WINDOWS * width), widths[-1])


def plan(
    rows: Arrivals, closed: tuple[datetime, datetime], earlier: Sequence[Series], usual: timedelta
) -> ImportPlan:
    """An import continues the latest series that ends before it begins, and otherwise starts a new one."""
    empty = ImportPlan(
        previous_closed_at=closed[0], closed_at=closed[1], requests=rows.requests, undated=rows.undated
    )
    if rows.early is None or rows.late is None:
        return empty
    span = rows.late - rows.early
    # Undoing an import can leave a gap among the names.
    names, taken = (f"import-{n + 1}" for n in range(len(earlier) + 1)), {each.series for each in earlier}
    name, width = next(each for each in names if each not in taken), width_for(span, usual)
    for series in sorted(earlier, key=lambda series: series.closed_until):
        # Only the next part of a short file takes its narrow windows.
        follows = rows.early - series.closed_until <= WANTED_WINDOWS * series.width
        fits = series.width >= width or (follows and span <= _MOST_WINDOWS * series.width)
        if fits and series.closed_until <= rows.early + series.width:
            name, width = series.series, series.width
    margin = max(span, width)
    return empty.model_copy(
        update={
            "series": name,
            "window_seconds": int(width.total_seconds()),
            "start": window_start(rows.early - margin, width),
            "end": window_start(rows.late + margin, width) + width,
        }
    )


def traffic_of(plan: ImportPlan, attributes: tuple[str, ...] = ()) -> Traffic:
    width, arrived = timedelta(seconds=plan.window_seconds), (plan.previous_closed_at, plan.closed_at)
    return Traffic("import", plan.start, plan.end, width, attributes, arrived)
