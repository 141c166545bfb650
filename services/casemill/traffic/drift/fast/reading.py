"""Reads stored requests for the fast path."""

from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import chain
from typing import Any

import numpy as np

from casemill.platform.db.store import Store
from casemill.traffic.assembly.public import SESSION, feedback_of
from casemill.traffic.drift.arrays import Ints
from casemill.traffic.drift.fast.steps import (
    BITS,
    GRAIN,
    OF_TOOLS,
    PAIR,
    PAIR_JOINT,
    STEP,
    VOTES,
    WATCHED,
    Requests,
    Steps,
    moment_of,
)
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.drift.traffic import SLICE_NAME, WATCHED_SLICES, Traffic

MAX_SLICES_A_STEP = 300
"""Of each dimension."""
MAX_REQUESTS = 10_000
MAX_OF_A_SESSION = 1000
_LONGEST = timedelta(minutes=20)
"""A request that takes longer counts as if it had ended then."""
_STALE = timedelta(minutes=20)
"""A live request that arrives longer than this after its end is a backfill, and no news."""

_USER = "if(user_id = '', 0, cityHash64(app, user_id))"
_PAIRS = f"""arrayMap(t -> ('{PAIR}', concat(tenant, char({ord(PAIR_JOINT)}), t)),
    arrayFilter(t -> tenant != '' AND t != '', arrayDistinct(tools)))"""
_PARTS = f"arrayConcat({WATCHED_SLICES}, {_PAIRS})"
_TOOL_OF_PART = f"if(part.1 = '{PAIR}', substring(part.2, length(tenant) + 2), part.2)"
_OF_ONE_TOOL = f"part.1 IN ('tool', '{PAIR}')"


def _measures(name: str) -> tuple[str, str]:
    """SQL for a request's trials and its total."""
    signal = SIGNALS[name]
    trials, total = signal.trials_sql, signal.total_sql
    return trials, total if signal.kind == "size" else f"least({total}, toFloat64({trials}))"


def _integers(terms: tuple[str, ...]) -> str:
    return f"[{', '.join(f'toInt64({each})' for each in terms)}]"


def _by_session(name: str) -> str:
    trials, total = _measures(name)
    wanted = "1" if name in OF_TOOLS else f"part.1 != '{PAIR}'"
    return f"sumIf({trials}, {wanted}) AS n_{name}, sumIf({total}, {wanted}) AS y_{name}"


_BIT = f"bitShiftLeft(toUInt64(1), session % {BITS})"
_SUMS = (
    "step",
    "sum(size)",
    f"groupBitOr({_BIT})",
    "groupBitOr(users)",
    *(f"sum(least(n_{name}, {VOTES}))" for name in WATCHED),
    *(f"round({GRAIN} * sum(y_{name} * {VOTES} / greatest(n_{name}, {VOTES})))" for name in WATCHED),
    *(f"groupBitOrIf({_BIT}, y_{name} > 0)" for name in WATCHED),
)


@dataclass(frozen=True)
class StoredTraffic:
    """A `Source` of the requests of a series. The range and the width of `traffic` do not matter."""

    store: Store
    traffic: Traffic

    def _rows(self, first: int, end: int, feedback: bool = False) -> tuple[str, dict[str, Any]]:
        """A live request counts when it arrived, so none is missed for being slow or sent in a batch."""
        live = self.traffic.origin == "live"
        traffic = replace(self.traffic, start=moment_of(first) - _LONGEST - _STALE, end=moment_of(end))
        started = f"toUnixTimestamp64Milli({traffic.clocks.time if live else 'started_at'})"
        took = f"toInt64(least(greatest(ifNull(latency_ms, 0), 0), {_LONGEST.total_seconds() * 1000}))"
        counted = ended = f"({started} + {took})"
        condition = traffic.condition
        if live:
            # A request's first span may arrive long before its last.
            counted = f"greatest({ended}, toUnixTimestamp64Milli(arrived_at))"
            condition += f" AND {counted} - {ended} <= {_STALE.total_seconds() * 1000}"
        step = f"intDiv({counted}, {STEP // timedelta(milliseconds=1)})"
        condition += f" AND {step} >= {first:d} AND {step} < {end:d}"
        sql = f"""(SELECT *, {step} AS step, {started} AS started_ms, {ended} AS ended_ms,
            {SESSION} AS session, {_USER} AS person FROM requests WHERE {condition}) AS r"""
        if feedback:
            sql += f" LEFT JOIN ({feedback_of(condition)}) AS f USING trace_key"
        return sql, traffic.parameters

    def first_step(self, first: int, end: int) -> int:
        rows, parameters = self._rows(first, end)
        found = self.store.scalar(f"SELECT minOrNull(step) FROM {rows}", **parameters)
        return end if found is None else int(found)

    def steps(self, first: int, end: int) -> Steps:
        rows, parameters = self._rows(first, end, feedback=True)
        found = self.store.query(
            f"""SELECT slice, groupArrayArray(sums) AS sums FROM (
                SELECT slice, {_integers(_SUMS)} AS sums FROM (
                    SELECT step, dimension, slice, count() AS size, session,
                           groupBitOr(bitShiftLeft(toUInt64(1), person % {BITS})) AS users,
                           {", ".join(map(_by_session, WATCHED))}
                    FROM (
                        SELECT *, {SLICE_NAME} AS slice, part, part.1 AS dimension,
                               if({_OF_ONE_TOOL}, arrayFilter(t -> t = {_TOOL_OF_PART}, tools), tools) AS calls
                        FROM {rows} ARRAY JOIN {_PARTS} AS part
                    ) GROUP BY step, dimension, slice, session
                ) GROUP BY step, dimension, slice
                ORDER BY sum(size) DESC, cityHash64(slice, step) LIMIT {MAX_SLICES_A_STEP} BY step, dimension
            ) GROUP BY slice ORDER BY slice""",
            **parameters,
        )
        sums = _table([row["sums"] for row in found], len(_SUMS))
        slices = _owners([row["sums"] for row in found], len(_SUMS))
        order = np.argsort(sums[:, 0], kind="stable")
        sums = sums[order]
        trials, totals, marks = np.split(sums[:, 4:], 3, axis=1)
        names = [row["slice"] for row in found]
        return Steps(
            names,
            sums[:, 0],
            slices[order],
            sums[:, 1],
            sums[:, 2:4],
            trials.astype(float),
            totals / GRAIN,
            marks,
        )

    def requests(self, signal: str, slice_: str, first: int, end: int) -> Requests:
        rows, parameters = self._rows(first, end, feedback="feedback" in SIGNALS[signal].sql)
        trials, total = _measures(signal)
        parts, calls = WATCHED_SLICES, "tools"
        if signal in OF_TOOLS:
            parts = f"arrayFilter(part -> NOT {_OF_ONE_TOOL} OR {_TOOL_OF_PART} = called, {_PARTS})"
            calls = "arrayFilter(t -> t = called, tools)"
            rows += " ARRAY JOIN arrayDistinct(tools) AS called"
        ids = (f"bitShiftRight({each}, 1)" for each in ("session", "person"))
        wanted = ("step", "started_ms", "ended_ms", *ids, trials, f"round({GRAIN} * {total})")
        found = self.store.query(
            f"""SELECT slices, groupArrayArray(facts) AS facts FROM (
                SELECT slices, {_integers(wanted)} AS facts
                FROM (SELECT *, {calls} AS calls, arraySort(arrayMap(part -> {SLICE_NAME}, {parts})) AS slices
                      FROM {rows})
                WHERE has(slices, {{slice:String}}) AND {trials} > 0
                ORDER BY session, cityHash64(trace_key), slices
                LIMIT {MAX_OF_A_SESSION} BY session LIMIT {MAX_REQUESTS}
            ) GROUP BY slices ORDER BY slices""",
            **parameters | {"slice": slice_},
        )
        lists = [row["facts"] for row in found]
        facts, group = _table(lists, len(wanted)), _owners(lists, len(wanted))
        order = np.lexsort((group, *facts.T))
        step, started, ended, session, user, counts, totals = facts[order].T
        groups = [tuple(row["slices"]) for row in found]
        return Requests(
            groups,
            group[order],
            step,
            started / 1000,
            ended / 1000,
            session,
            user,
            counts.astype(float),
            totals / GRAIN,
        )


def _table(lists: list[list[int]], width: int) -> Ints:
    return np.fromiter(chain.from_iterable(lists), np.int64).reshape(-1, width)


def _owners(lists: list[list[int]], width: int) -> Ints:
    """For each row of the table, the list that it came from."""
    return np.repeat(np.arange(len(lists)), np.array([len(each) // width for each in lists], np.int64))
