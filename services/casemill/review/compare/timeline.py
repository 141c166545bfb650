"""A summary's slices over time."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from casemill.platform.web.charts import time_step
from casemill.review.compare.sums import SlicedRequests

_MOST_STEPS = 60


class TimeBucket(NamedTuple):
    """One slice's requests in one step of time."""

    requests: int
    errors: int
    p95_latency_ms: float | None


class Timeline(NamedTuple):
    step: timedelta
    times: list[datetime]
    slices: list[dict[datetime, TimeBucket]]
    """In the summary's order. A step without requests is missing."""


def timeline(sliced: SlicedRequests, most: int) -> Timeline:
    """Of the first `most` slices, from their first request to their last."""
    first, last = min(each.first for each in sliced.slices), max(each.last for each in sliced.slices)
    step = time_step(last - first, _MOST_STEPS)
    seconds = int(step.total_seconds())
    rows = sliced.ask(
        f"""
        SELECT {sliced.place} AS place, intDiv(toUnixTimestamp64Second(started_at), {seconds}) AS number,
               count() AS requests, count(error) AS errors, quantileBFloat16(0.95)(latency_ms) AS p95
        FROM (SELECT * FROM requests WHERE {sliced.condition})
        GROUP BY place, number HAVING place BETWEEN 1 AND {most:d}
        """
    )
    numbers = range(int(first.timestamp()) // seconds, int(last.timestamp()) // seconds + 1)
    times = {number: datetime.fromtimestamp(number * seconds, UTC) for number in numbers}
    slices: list[dict[datetime, TimeBucket]] = [{} for _ in sliced.slices[:most]]
    for row in rows:
        if at := times.get(row["number"]):
            slices[row["place"] - 1][at] = TimeBucket(row["requests"], row["errors"], row["p95"])
    return Timeline(step, list(times.values()), slices)
