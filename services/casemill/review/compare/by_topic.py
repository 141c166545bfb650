"""A selection's topics, by volume, trend, cost, bad feedback and pass rate."""

from collections.abc import Callable
from datetime import UTC, datetime

from casemill.lib.stats.clustered import ALPHA, Moments
from casemill.platform.web.auth import Caller
from casemill.review.compare.summary import in_slices, summed_up
from casemill.review.compare.sums import SlicedRequests
from casemill.traffic.topics.public import Directory, status
from casemill_contracts.api.summary import MAX_SLICES, SliceMeasure, SliceSummary, SummaryQuery
from casemill_contracts.api.topics import ListedTopic, TopicFacts, TopicList, TopicQuery, TopicSort
from casemill_contracts.dimensions import TOPIC

_DATED = "(origin = 'live' OR started_at != arrived_at)"
"""A file's row without a time has that of its arrival, and the order of a file is no trend."""
_ORDERS: dict[TopicSort, Callable[[ListedTopic], float]] = {
    "volume": lambda topic: 0,
    "trend": lambda topic: -topic.trend.low if topic.trend else 1,
    "cost": lambda topic: -(topic.cost_usd or 0),
    # By the bound, or a topic with one rating or one label would come first.
    "bad_feedback": lambda topic: -(topic.bad_feedback_rate.low or 0),
    "pass_rate": lambda topic: 2 if topic.pass_rate.high is None else topic.pass_rate.high,
}

Halves = tuple[Moments, Moments]


def topic_list(caller: Caller, query: TopicQuery) -> TopicList:
    sliced = in_slices(caller, SummaryQuery(**query.model_dump(exclude={"sort"}), by=TOPIC, limit=MAX_SLICES))
    rows, known = summed_up(caller, sliced, ()).slices, caller.context.once(Directory).topics
    placed, total = [row for row in rows if row.value in known], sum(row.requests for row in rows)
    halfway, halves = _halves(sliced) if placed else (None, {})
    topics = [_listed(known[row.value], row, total, halves.get(row.value), len(placed)) for row in placed]
    updated_at, note = status(caller.context)
    return TopicList(
        topics=sorted(topics, key=_ORDERS[query.sort]),
        requests=total,
        without_topic=total - sum(row.requests for row in placed),
        halfway=halfway,
        updated_at=updated_at,
        note=note,
    )


def _listed(
    topic: TopicFacts, row: SliceSummary, total: int, halves: Halves | None, among: int
) -> ListedTopic:
    good = row.measures["good_feedback_rate"]
    value, low, high = (None if each is None else 1 - each for each in (good.value, good.high, good.low))
    strict = halves and halves[1].rate_less(halves[0], ALPHA / among)
    return ListedTopic(
        **dict(topic),
        **row.model_dump(
            include={"requests", "cost_usd", "priced_requests", "bad_feedback", "pass_rate_note"}
        ),
        share=row.requests / total,
        trend=halves and halves[1].rate_less(halves[0]),
        moved=bool(strict and (strict.low > 0 or strict.high < 0)),
        bad_feedback_rate=SliceMeasure(value=value, low=low, high=high, count=good.count),
        pass_rate=row.measures["pass_rate"].model_copy(update={"difference": None}),
    )


def _halves(sliced: SlicedRequests) -> tuple[datetime | None, dict[str, Halves]]:
    """Each topic's share before and after the time that halves the requests with a topic."""
    scope = f"{sliced.condition} AND {_DATED} AND topic_id != ''"
    sql = f"SELECT quantileExactOrNull(toUnixTimestamp64Second(started_at)) AS at FROM requests WHERE {scope}"
    if (halfway := sliced.ask(sql)[0]["at"]) is None:
        return None, {}
    rows = sliced.ask(
        f"""
        SELECT later, count() AS groups, sum(x) AS requests, sum(x * x) AS xx,
               sumMap(own.1, own.2, arrayMap(y -> x * y, own.2), arrayMap(y -> y * y, own.2)) AS sums
        FROM (
            SELECT toUnixTimestamp64Second(started_at) >= {halfway:d} AS later, count() AS x,
                   sumMap([{sliced.place}], [toUInt64(1)]) AS own
            FROM requests WHERE {scope} GROUP BY later, session_hash
        ) GROUP BY later ORDER BY later
        """
    )
    if len(rows) < 2:
        return None, {}
    sums = [{place: rest for place, *rest in zip(*row["sums"], strict=True)} for row in rows]

    def moments(half: int, place: int) -> Moments:
        (y, xy, yy), row = sums[half].get(place, (0, 0, 0)), rows[half]
        return Moments(row["groups"], row["requests"], y, row["xx"], xy, yy)

    halves = {each.value: (moments(0, at), moments(1, at)) for at, each in enumerate(sliced.slices, 1)}
    return datetime.fromtimestamp(halfway, UTC), halves
