"""When a window of live traffic may close."""

from datetime import datetime, timedelta

from casemill.platform.db.store import Store


def watermark(store: Store, settled_until: datetime, grace: timedelta) -> datetime:
    """The event time before which live traffic is complete.

    It follows what has been consumed, so lag holds windows open. While requests arrive it follows
    their median time: a backfill is waited for, and one wrong clock moves nothing. When none
    arrive it follows our own clock, which it never passes.
    """
    median = store.scalar(
        "SELECT quantileExactLowOrNull(0.5)(started_at) FROM requests WHERE origin = 'live' "
        "AND arrived_at > {since:DateTime64(6, 'UTC')} AND arrived_at <= {until:DateTime64(6, 'UTC')}",
        since=settled_until - grace,
        until=settled_until,
    )
    progress = min(settled_until, datetime.fromisoformat(median)) if median else settled_until
    return progress - grace
