"""A sudden incident's signal by the minute, read from the requests, since no window need have closed."""

from datetime import UTC, datetime, timedelta

from markupsafe import Markup

from casemill.platform.stage import Context
from casemill.platform.web.charts import Mark, Point, Span, time_series
from casemill.traffic.drift.alert_text import place_text
from casemill.traffic.drift.evidence.filters import filter_of
from casemill.traffic.drift.evidence.query import AlertQuery
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.drift.slices import value_of
from casemill_contracts.api.drift import Alert

_MINUTE = timedelta(minutes=1)
_BEFORE, _AFTER_ITS_END, _LONGEST = 30 * _MINUTE, 15 * _MINUTE, 180 * _MINUTE


def by_the_minute(context: Context, alert: Alert) -> list[Point]:
    """From half an hour before its onset. A minute without requests has no rate or size, and a count of none."""
    found, signal = alert.filter or filter_of(alert), SIGNALS[alert.signal]
    # The filter has the times that the requests carry, which a wrong clock has moved.
    behind = alert.began_at - found.since
    start = (alert.began_at - _BEFORE).replace(second=0, microsecond=0)
    goes_on = alert.is_open and alert.origin == "live"
    end = context.now() if goes_on else (alert.last_seen_at or alert.judged_until) + _AFTER_ITS_END
    end = min(end, alert.began_at + _LONGEST, context.now() if alert.origin == "live" else end)
    if signal.kind == "count":  # the part of a minute would look like a fall
        end = end.replace(second=0, microsecond=0)
    query = AlertQuery(context, found, start - behind, end - behind)
    tool = value_of("tool", alert.slices) or ""
    mean_sql = (
        "count()"
        if signal.kind == "count"
        else f"sum({signal.total_sql}) / nullIf(sum({signal.trials_sql}), 0)"
    )
    rows = query.run(
        f"""WITH if({{tool:String}} = '', tools, arrayFilter(t -> t = {{tool:String}}, tools)) AS calls
        SELECT intDiv(toUnixTimestamp64Second(started_at) + {{behind:Int64}}, 60) * 60 AS minute,
            {mean_sql} AS mean
        FROM {query.rows(with_feedback="feedback" in signal.sql)} GROUP BY minute""",
        tool=tool,
        behind=round(behind.total_seconds()),
    )
    values = {datetime.fromtimestamp(row["minute"], UTC): row["mean"] for row in rows}
    minutes = (start + n * _MINUTE for n in range(-((start - end) // _MINUTE)))
    shown = [at for at in minutes if at >= min(values, default=start)]
    if signal.kind == "count":
        return [Point(at, values.get(at, 0)) for at in shown]
    return [Point(at, None if (mean := values.get(at)) is None else signal.natural(mean)) for at in shown]


def minute_chart(context: Context, alert: Alert) -> Markup | None:
    signal = SIGNALS[alert.signal]
    # The fast path may have paged for what the hourly one had warned of.
    lasted = (alert.last_seen_at or alert.judged_until) - alert.began_at
    is_sudden = alert.found_by == "fast" or (alert.severity == "page" and lasted <= _LONGEST)
    if not is_sudden or not (signal.name == "volume" or (signal.sql and signal.kind != "mix")):
        return None
    return time_series(
        by_the_minute(context, alert),
        label=f"{signal.title} in {place_text(alert.slices)} by the minute",
        show=signal.figure,
        spans=[Span(alert.began_at, alert.last_seen_at or alert.judged_until, "bad")],
        marks=[Mark(alert.raised_at, "Paged", "paged")]
        if alert.raised_at and alert.severity == "page"
        else [],
        height=170,
    )
