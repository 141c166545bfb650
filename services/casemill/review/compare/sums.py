"""Sums up a selection in ClickHouse: first by session, then by slice."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Self

from casemill.lib.stats.clustered import Moments
from casemill.lib.stats.quantiles import Distribution
from casemill.platform.db.store import Store
from casemill.platform.web.auth import Caller
from casemill.review.compare.dimensions import DimensionSql, split_of
from casemill.traffic.assembly.public import FEEDBACK, USAGE, feedback_of, match_of
from casemill_contracts.api.summary import MAX_SLICES, SummaryQuery

LEVELS = {"p50": 0.5, "p95": 0.95}

_SHARES = {"model": "usage_by_model", "agent": "usage_by_agent"}
_SHARING = {"model": "notEmpty(other_models)", "agent": "notEmpty(usage_by_agent)"}
"""The requests whose usage may belong to several slices."""
_PLACES = 2 ** MAX_SLICES.bit_length()
"""A session and a slice make one number, which is quicker to group by than two."""
_HALF_THE_CORES = max((os.cpu_count() or 1) // 2, 1)
_BIN = "bitShiftRight(reinterpretAsUInt32(toFloat32(ifNull(latency_ms, -1))), 16)"
"""The exponent and seven bits of a latency, so that a bin is less than 0.8% wide."""


def _place_of(name: str) -> str:
    """SQL for the number of a slice, from 1, or 0 if it is not among those that are shown."""
    return f"transform(cityHash64({name}), {{keys:Array(UInt64)}}, {{places:Array(UInt16)}}, toUInt16(0))"


class RequestSlice(NamedTuple):
    """A slice that has requests."""

    value: str
    key: int
    """A hash of the value, by which later queries name it."""
    requests: int
    latencies: Distribution
    first: datetime
    last: datetime


def moments_sql(x: str, y: str) -> str:
    """SQL for `Moments`, over rows that are sessions."""
    sums = (f"{x} > 0", x, y, f"{x} * {x}", f"{x} * {y}", f"{y} * {y}")
    return f"[{', '.join(f'toFloat64(sum({each}))' for each in sums)}]"  # an older server wants one type


@dataclass
class SlicedRequests:
    """The requests of a query, in slices."""

    store: Store
    query: SummaryQuery
    condition: str
    split: DimensionSql
    parameters: dict[str, Any]
    shared: str = ""
    """SQL for the requests that share their usage between slices, if there are any."""
    settings: str = ""
    slices: list[RequestSlice] = field(default_factory=list)
    left_out: int = 0

    @classmethod
    def of(cls, caller: Caller, query: SummaryQuery) -> Self:
        store = caller.context.store
        condition, scope, parameters = match_of(caller, query)
        split, shared = split_of(caller.context, query, parameters), _SHARING.get(query.by or "", "")
        if shared and not store.scalar(
            f"SELECT 1 FROM requests WHERE {scope} AND {shared} LIMIT 1 SETTINGS final = 0", **parameters
        ):
            split, shared = DimensionSql("model", "model") if query.by == "model" else split, ""
        # Two sums run at once, and threads that share a core only add the cost of merging their sessions.
        settings = (
            "" if caller.context.settings.clickhouse.url else f"SETTINGS max_threads = {_HALF_THE_CORES}"
        )
        return cls(store, query, condition, split, parameters, shared, settings)

    @property
    def place(self) -> str:
        """SQL that gives a row of `requests` once for each slice that it is in, with that slice's number."""
        return self.split.rows(_place_of)

    @property
    def places(self) -> str:
        """SQL for the numbers of a request's slices."""
        return self.split.mapped(_place_of)

    @property
    def arguments(self) -> dict[str, Any]:
        """The parameters of the condition, the dimension and the places."""
        keys = [each.key for each in self.slices]
        return self.parameters | {"keys": keys, "places": list(range(1, len(keys) + 1))}

    def ask(self, sql: str, **more: Any) -> list[dict[str, Any]]:
        return self.store.query(sql, **self.arguments, **more)

    def largest(self) -> tuple[list[RequestSlice], int]:
        """With the reference, however small it is; and how many slices there are in all."""
        rows = self.ask(
            f"""
            SELECT name, cityHash64(name) AS key, sum(n) AS requests, count() OVER () AS slices,
                   groupArrayIf((low, high, n), low IS NOT NULL) AS bins, min(began) AS first, max(ended) AS last
            FROM (
                SELECT {self.split.rows()} AS name, count() AS n, min(latency_ms) AS low, max(latency_ms) AS high,
                       min(started_at) AS began, max(started_at) AS ended
                FROM requests WHERE {self.condition} GROUP BY name, {_BIN}
            )
            GROUP BY name ORDER BY name = {{reference:Nullable(String)}} DESC, requests DESC, name
            LIMIT {self.query.limit:d}
            """,
            reference=self.query.reference,
        )
        found = [
            RequestSlice(
                row["name"],
                row["key"],
                row["requests"],
                Distribution(row["bins"]),
                *(datetime.fromisoformat(row[end]) for end in ("first", "last")),
            )
            for row in rows
        ]
        return found, rows[0]["slices"] if rows else 0

    def _with_usage(self) -> str:
        """SQL for one row for each request and slice, with the usage that belongs to that slice."""
        facts = "session_hash AS session, error IS NOT NULL AS failed, latency_ms"
        facts += ", if(empty(tools), NULL, notEmpty(failed_tools)) AS tool_failed"
        if not self.shared:
            return f"SELECT {self.place} AS place, {facts}, {', '.join(USAGE)} FROM requests WHERE {self.condition}"
        usage = (
            f"if(empty(own), toFloat64({name}), own[{at}]) AS {name}" for at, name in enumerate(USAGE, 1)
        )
        return f"""
            SELECT place, session, failed, latency_ms, tool_failed, {", ".join(usage)} FROM (
                SELECT {facts}, {", ".join(USAGE)}, {self.places} AS places,
                       {_SHARES[self.query.by or ""]} AS shares
                FROM requests WHERE {self.condition}
            ) ARRAY JOIN places AS place, arrayResize(shares, length(places)) AS own
        """

    def moments(self) -> list[dict[str, Moments]]:
        """For each slice: its errors and failed tools, its usage, and its latencies above each of `LEVELS`."""
        pairs = {
            "errors": ("count()", "countIf(failed)"),
            "tools": ("count(tool_failed)", "countIf(ifNull(tool_failed, 0))"),
        }
        pairs |= {name: (f"count({name})", f"sum(ifNull({name}, 0))") for name in USAGE}
        pairs |= {
            name: ("count(latency_ms)", f"countIf(ifNull(latency_ms, -1) > {{{name}:Array(Float64)}}[place])")
            for name in LEVELS
        }
        cuts = {
            name: [each.latencies.quantile(at) or 0 for each in self.slices] for name, at in LEVELS.items()
        }
        return self._by_session(self._with_usage(), pairs, **cuts)

    def feedback(self) -> list[dict[str, Moments]]:
        """For each slice, as `good`: the requests with good feedback among those with good or bad."""
        places = self.places if self.split.many else self.place
        given = feedback_of(self.condition, many=True, also=f"({places}, session_hash)")
        rated = f"""
            SELECT {"arrayJoin" * self.split.many}(also.1) AS place, also.2 AS session,
                   ifNull({FEEDBACK["good"]}, 0) AS good
            FROM ({given}) WHERE good OR ({FEEDBACK["bad"]})
        """
        return self._by_session(rated, {"good": ("count()", "countIf(good)")})

    def _by_session(
        self, rows: str, pairs: Mapping[str, tuple[str, str]], **more: Sequence[float]
    ) -> list[dict[str, Moments]]:
        """`rows` have a `place` and a `session`. `pairs` are SQL for what a session counts and what it adds up."""
        inner = (f"toFloat64({x}) AS x_{name}, toFloat64({y}) AS y_{name}" for name, (x, y) in pairs.items())
        outer = (f"{moments_sql(f'x_{name}', f'y_{name}')} AS of_{name}" for name in pairs)
        sql = f"""
            SELECT slice, {", ".join(outer)} FROM (
                SELECT (session * {_PLACES} + place AS unit) % {_PLACES} AS slice, {", ".join(inner)}
                FROM ({rows}) GROUP BY unit
            ) GROUP BY slice {self.settings}
        """
        found = {row["slice"]: row for row in self.ask(sql, **more)}
        return [
            {name: Moments(*found[at][f"of_{name}"]) if at in found else Moments.of(()) for name in pairs}
            for at in range(1, len(self.slices) + 1)
        ]
