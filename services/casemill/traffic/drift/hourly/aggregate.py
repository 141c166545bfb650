"""Sums up windows of traffic in ClickHouse: first by session, then by slice, for any number of windows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from casemill.platform.db.store import Store
from casemill.platform.db.times import MOMENT
from casemill.traffic.assembly.public import SESSION, feedback_of
from casemill.traffic.drift import word_buckets
from casemill.traffic.drift.signals import ANSWERED, EXPOSURE, SIGNALS, Cell, Signal
from casemill.traffic.drift.traffic import HOURLY_SLICES, SLICE_NAME, Traffic, window_of
from casemill_contracts.dimensions import TOPIC

MAX_CATEGORIES = 50
_SPILL = "SETTINGS max_bytes_before_external_group_by = 300000000"
_FROM_REQUESTS = [signal for signal in SIGNALS.values() if signal.sql]
_OF_TOPICS = [
    each for each in _FROM_REQUESTS if each.kind == "rate" and (each.direction > 0 or each.name == "refusal")
]
"""A topic's borders shift when another is found, which moves its sizes and mixes."""
_FAULTS = [signal for signal in SIGNALS.values() if signal.group == "Data quality"]


class Sums(NamedTuple):
    """All that is needed of a cell to pool windows and to know its variance between sessions."""

    trials: float
    total: float
    spread: float
    """Over sessions: the squared distance of a session's total from what the cell's mean predicts."""
    trials_squared: float
    """Over sessions: the square of a session's trials."""


Profile = dict[Cell, Sums]
"""A window. A mix also has a cell without a category, which holds the trials of all its categories."""


def counted(count: float, squares: float) -> Sums:
    return Sums(EXPOSURE, count, squares, EXPOSURE)


def observed(traffic: Traffic) -> str:
    """SQL for one row for each request and slice that it is in, with what the signals' SQL reads."""
    return f"""
        SELECT *, {SESSION} AS session, {traffic.window} AS start, {SLICE_NAME} AS slice,
               if(part.1 = 'tool', arrayFilter(t -> t = part.2, tools), tools) AS calls, part.1 AS dimension
        FROM (SELECT * FROM requests WHERE {traffic.condition}) AS r
        LEFT JOIN ({feedback_of(traffic.condition)}) AS f USING trace_key
        ARRAY JOIN {HOURLY_SLICES} AS part
    """


def _by_session(signal: Signal) -> str:
    name, sql = signal.name, signal.sql
    if signal.kind == "mix":
        return f"sum(length({sql})) AS n_{name}, sumMap({sql}, arrayMap(c -> 1., {sql})) AS y_{name}"
    return f"sum({signal.trials_sql}) AS n_{name}, sum({signal.total_sql}) AS y_{name}"


def _by_slice(signal: Signal) -> str:
    n, y = f"n_{signal.name}", f"y_{signal.name}"
    if signal.kind == "mix":
        terms = ("v", "v * v", f"v * {n}")
        sums = [f"sumMap({y}.1, arrayMap(v -> {term}, {y}.2))" for term in terms]
        totals = f"arrayZip({sums[0]}.1, {', '.join(f'{each}.2' for each in sums)})"
    else:
        totals = f"[('', sum({y}), sum({y} * {y}), sum({y} * {n}))]"
    return f"(sum({n}), sum({n} * {n}), {totals}) AS of_{signal.name}"


def _cells(signal: Signal, slice_: str, row: Mapping[str, Any], limit: int) -> Iterator[tuple[Cell, Sums]]:
    trials, squared, totals = row[f"of_{signal.name}"]
    if not trials:
        return
    if signal.kind == "mix":
        yield Cell(signal.name, "", slice_), Sums(trials, 0, 0, squared)
    for category, total, squares, products in sorted(totals, key=lambda each: -each[1])[:limit]:
        if signal.kind != "size":
            total = min(total, trials)
        mean = total / trials
        spread = max(squares - 2 * mean * products + mean * mean * squared, 0)
        yield Cell(signal.name, category, slice_), Sums(trials, total, spread, squared)


def profiles(store: Store, traffic: Traffic, max_slices: int) -> dict[datetime, Profile]:
    """The profile of each window. One without traffic is empty."""
    found: dict[float, Profile] = defaultdict(dict)
    sql = f"""
        SELECT start, dimension, slice, sum(size) AS requests, sum(size * size) AS squares,
               {", ".join(map(_by_slice, _FROM_REQUESTS))}
        FROM (
            SELECT start, dimension, slice, count() AS size, {", ".join(map(_by_session, _FROM_REQUESTS))}
            FROM ({observed(traffic)}) GROUP BY start, dimension, slice, session
        )
        GROUP BY start, dimension, slice
        ORDER BY start, dimension, requests DESC, slice LIMIT {max_slices:d} BY start, dimension {_SPILL}
    """
    for row in store.query(sql, **traffic.parameters):
        profile = found[row["start"]]
        profile[Cell("volume", "", row["slice"])] = counted(row["requests"], row["squares"])
        for signal in _OF_TOPICS if row["dimension"] == TOPIC else _FROM_REQUESTS:
            if (signal.name, row["dimension"]) not in (("language", "language"), ("tool_mix", "tool")):
                profile.update(_cells(signal, row["slice"], row, MAX_CATEGORIES))
        if cost := profile.get(Cell("cost", "", row["slice"])):
            answered = row["requests"] - profile[Cell("error", "", row["slice"])].total
            profile[Cell("cost", ANSWERED, row["slice"])] = cost._replace(total=answered, spread=0)
    topic = SIGNALS["topic"]
    sql = f"""
        SELECT start, {_by_slice(topic)} FROM (
            SELECT start, count() AS n_topic, sumMap(buckets, arrayMap(b -> 1., buckets)) AS y_topic
            FROM ({word_buckets.worded(traffic)}) GROUP BY start, session
        ) GROUP BY start
    """
    for row in store.query(sql, **traffic.parameters):
        found[row["start"]].update(_cells(topic, "", row, word_buckets.BUCKETS))
    return defaultdict(dict, {datetime.fromtimestamp(start, UTC): each for start, each in found.items()})


def add_faults(store: Store, traffic: Traffic, windows: Mapping[datetime, Profile]) -> None:
    """Add data-quality events to live windows. They have no time but that at which they were noticed."""
    counts: dict[tuple[float, str, str], int] = {}
    sql = f"""
        SELECT {window_of("at")} AS start, kind, slice, sum(count) AS faults FROM data_faults
        ARRAY JOIN if(app = '', [''], ['', 'app=' || app]) AS slice
        WHERE at >= {{start:{MOMENT}}} AND at < {{end:{MOMENT}}} AND kind != 'unread'
        GROUP BY start, kind, slice ORDER BY faults DESC LIMIT {MAX_CATEGORIES} BY start, kind
    """
    slices = defaultdict(set)
    for row in store.query(sql, **traffic.parameters):
        counts[row["start"], row["kind"], row["slice"]] = row["faults"]
        slices[row["start"]].add(row["slice"])
    for start, profile in windows.items():
        apps = {cell.slice for cell in profile if cell.dimension == "app"}
        for slice_ in sorted({"", *apps, *slices[start.timestamp()]}):
            requests = profile.get(Cell("volume", "", slice_), counted(0, 0)).total
            for signal in _FAULTS:
                count = counts.get((start.timestamp(), signal.name, slice_), 0)
                if signal.kind != "rate":
                    profile[Cell(signal.name, "", slice_)] = counted(count, count)
                elif trials := requests + count:
                    sums = Sums(trials, count, count * requests / trials, trials)
                    profile[Cell(signal.name, "", slice_)] = sums
