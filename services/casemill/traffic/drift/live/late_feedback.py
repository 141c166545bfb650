"""Which closed windows have had enough feedback since to be judged again. Ratings often come hours late."""

from dataclasses import replace
from datetime import UTC, datetime

from casemill.platform.db.store import Store
from casemill.traffic.assembly.public import feedback_of
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.drift.tables.profiles import feedback_judged
from casemill.traffic.drift.traffic import Traffic

_WINDOWS = 24
_SHARE = 0.2
"""Of a window's ratings, or of its requests with friction. With less, it was judged on nearly all of them."""
_FEWEST = 5
"""In all such windows together."""


def first_with_late_feedback(store: Store, series: str, closed: Traffic) -> datetime | None:
    closed = replace(closed, start=max(closed.start, closed.end - _WINDOWS * closed.width))
    judged = feedback_judged(store, series, closed.start, closed.end)
    rows = store.query(
        f"""SELECT {closed.window} AS start,
            sum({SIGNALS["low_rating"].trials_sql}) AS rated, sum({SIGNALS["friction"].total_sql}) AS friction
        FROM (SELECT * FROM requests WHERE {closed.condition}) AS r
        JOIN ({feedback_of(closed.condition)}) AS f USING trace_key GROUP BY start ORDER BY start""",
        **closed.parameters,
    )
    late = [
        (start, now - then)
        for row in rows
        if (start := datetime.fromtimestamp(row["start"], UTC)) in judged
        for now, then in zip((row["rated"], row["friction"]), judged[start], strict=True)
        if now - then > _SHARE * now
    ]
    return late[0][0] if sum(count for _, count in late) >= _FEWEST else None
