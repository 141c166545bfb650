"""What a window's sums cannot tell, read from its requests: when a move happened, and in which sessions."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from casemill.lib.stats.shares import Floats
from casemill.platform.db.store import Store
from casemill.traffic.drift import word_buckets
from casemill.traffic.drift.arrays import Flags, Ints
from casemill.traffic.drift.hourly.aggregate import observed
from casemill.traffic.drift.signals import SIGNALS, Cell
from casemill.traffic.drift.traffic import SLICE_NAMES, Traffic

Span = tuple[datetime, datetime]


class CellRequests(NamedTuple):
    """A cell's sums, for each session and second that has a part in it."""

    second: Floats
    """Since the start of the span."""
    session: Floats
    trials: Floats
    total: Floats


class Worded(NamedTuple):
    session: Floats
    wrote: Flags
    """For each session and bucket, whether it wrote a word of the bucket."""


class Probe(Protocol):
    def requests(self, cell: Cell, span: Span, overlaps: Sequence[str] = ()) -> CellRequests:
        """Only for signals that have SQL."""

    def worded(self, buckets: Sequence[str], span: Span) -> Worded: ...


_SESSION = "bitShiftRight(session, 11)"
"""Small enough for a float to hold it whole."""
_MOST_ROWS = 100_000
"""Beyond this, a random part of the sessions is read."""
_KEPT = 16


class StoredProbe:
    """It keeps its last answers: hundreds of word buckets can move at once, and each asks about the same sessions."""

    def __init__(self, store: Store, traffic: Traffic) -> None:
        self._store, self._traffic = store, traffic
        self._requests, self._writers = (
            lru_cache(_KEPT)(self._read_requests),
            lru_cache(_KEPT)(self._read_writers),
        )

    def requests(self, cell: Cell, span: Span, overlaps: Sequence[str] = ()) -> CellRequests:
        return self._requests(cell, span, tuple(overlaps))

    def worded(self, buckets: Sequence[str], span: Span) -> Worded:
        sessions, places = self._writers(span)
        wrote = np.zeros((len(sessions), len(buckets)), bool)
        for column, bucket in enumerate(buckets):
            wrote[places.get(bucket, []), column] = True
        return Worded(sessions, wrote)

    def _read_requests(self, cell: Cell, span: Span, overlaps: tuple[str, ...]) -> CellRequests:
        signal = SIGNALS[cell.signal]
        traffic = replace(self._traffic, start=span[0], end=span[1], width=timedelta(seconds=1))
        trials, total = signal.trials_sql, signal.total_sql
        if signal.kind == "mix":
            trials, total = f"length({signal.sql})", f"countEqual({signal.sql}, {{category:String}})"
        # A tool's slice counts only that tool's calls, so it is the one to read.
        slice_, *others = sorted((cell.slice, *overlaps), key=lambda name: not name.startswith("tool="))
        rows = self._store.query(
            f"""SELECT start, {_SESSION} AS who, sum({trials}) AS trials, sum({total}) AS total
            FROM ({observed(traffic)})
            WHERE slice = {{slice:String}} AND hasAll({SLICE_NAMES}, {{others:Array(String)}})
            GROUP BY start, who HAVING trials > 0 ORDER BY who LIMIT {_MOST_ROWS}""",
            **traffic.parameters | {"slice": slice_, "others": others, "category": cell.category},
        )
        start, *rest = np.array([list(row.values()) for row in rows], float).reshape(-1, 4).T
        return CellRequests(start - int(span[0].timestamp()), *rest)

    def _read_writers(self, span: Span) -> tuple[Floats, dict[str, Ints]]:
        """The sessions, and for each bucket the places of those among them that wrote a word of it."""
        traffic = replace(self._traffic, start=span[0], end=span[1])
        rows = self._store.query(
            f"""SELECT bucket, groupUniqArray({_SESSION}) AS writers
            FROM ({word_buckets.worded(traffic)}) ARRAY JOIN buckets AS bucket GROUP BY bucket""",
            **traffic.parameters,
        )
        sessions = np.unique(np.array([who for row in rows for who in row["writers"]], float))
        return sessions, {row["bucket"]: np.searchsorted(sessions, row["writers"]) for row in rows}


def mean_and_error(found: CellRequests, among: Flags | None = None) -> tuple[float, float]:
    """The mean, and its standard error between sessions. That is infinite without two of them."""
    session, trials, total = (each if among is None else each[among] for each in found[1:])
    _, index = np.unique(session, return_inverse=True)
    trials, total = (np.bincount(index, each).astype(float) for each in (trials, total))
    mean = float(total.sum() / trials.sum()) if len(trials) else 0.0
    if len(trials) < 2:
        return mean, np.inf
    return mean, float(np.sqrt(((total - mean * trials) ** 2).sum() + 0.5) / trials.sum())
