"""Closed windows: the sums that judging reads back, and the readings that charts show."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from enum import IntEnum
from typing import Annotated

from pydantic import BaseModel

from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.platform.db.times import EPOCH, MOMENT
from casemill.traffic.drift.hourly.aggregate import Profile, Sums
from casemill.traffic.drift.signals import Cell
from casemill.traffic.drift.tables.series import Series
from casemill_contracts.columns import Column, Dimension

VERSION = 1
"""Of the signals' definitions. Profiles of another version are never used as a reference."""

_Names = Annotated[list[str], Column("Array(LowCardinality(String)) CODEC(ZSTD(1))")]
_Sums = Annotated[list[float], Column("Array(Float64) CODEC(ZSTD(1))")]
_Shown = Annotated[list[float], Column("Array(Float32) CODEC(ZSTD(1))")]


class Verdict(IntEnum):
    UNWATCHED = -1
    TOO_LITTLE_DATA = 0
    STEADY = 1
    MOVED = 2


class ProfileRow(Row):
    """One closed window. Its arrays run in parallel, with an element for each signal, category and slice."""

    table = Table(
        "drift_profiles",
        owner="drift",
        order_by="series, version, window_start",
        retention=(Retention(TEXT_FREE_DAYS, "written_at"),),
        erase_by=(),
        settings={"index_granularity": 16},
    )
    series: Dimension
    version: int = VERSION
    window_start: datetime
    position: int
    requests: int
    signal: _Names
    category: _Names
    slice: _Names
    trials: _Sums
    total: _Sums
    spread: _Sums
    trials_squared: _Sums
    value: _Shown
    """A typical size, a share or a count."""
    expected: _Shown
    low: _Shown
    high: _Shown
    """From `low` to `high` is the reference band."""
    score: _Shown
    """In standard errors, over the look-back that moved most."""
    verdict: Annotated[list[int], Column("Array(Int8)")]
    """0 is too little data, 1 is steady, 2 is moved, and -1 is kept only for its sums."""
    written_at: datetime


class _Stored(BaseModel):
    window_start: datetime
    position: int
    cells: list[Cell]
    sums: list[Sums]


def stored_profiles(
    store: Store,
    series: Series,
    last: int,
    pinned: tuple[datetime, datetime] | None,
    renamed: Mapping[str, str],
) -> Iterator[tuple[int, datetime, Profile]]:
    """The last windows of a series and those of its pinned range, oldest first, with some slices `renamed`."""
    start, end = pinned or (EPOCH, EPOCH)
    rows = store.stream(
        _Stored,
        f"""SELECT window_start, position, arrayZip(signal, category,
                   arrayMap(s -> transform(toString(s), {{old:Array(String)}}, {{new:Array(String)}}), slice)) AS cells,
               arrayZip(trials, total, spread, trials_squared) AS sums
        FROM drift_profiles WHERE series = {{series:String}} AND version = {VERSION}
            AND window_start < {{until:{MOMENT}}} AND (position >= {series.windows - last:d}
                OR window_start >= {{start:{MOMENT}}} AND window_start < {{end:{MOMENT}}})
        ORDER BY window_start""",
        series=series.series,
        until=series.closed_until,
        old=list(renamed),
        new=list(renamed.values()),
        start=start,
        end=end,
    )
    return ((row.position, row.window_start, dict(zip(row.cells, row.sums, strict=True))) for row in rows)


class CellValue(BaseModel):
    """One cell in one window."""

    window_start: datetime
    signal: str
    category: str
    slice: str
    value: float
    expected: float
    low: float
    high: float
    score: float
    verdict: Verdict

    @property
    def cell(self) -> Cell:
        return Cell(self.signal, self.category, self.slice)


_FIELDS = [name for name in CellValue.model_fields if name != "window_start"]
_RANGE = f"""series = {{series:String}} AND version = {VERSION}
    AND window_start >= {{start:{MOMENT}}} AND window_start < {{end:{MOMENT}}}"""
_READINGS = f"""SELECT window_start, {", ".join(_FIELDS)} FROM drift_profiles
    ARRAY JOIN {", ".join(_FIELDS)} WHERE {_RANGE} AND verdict != {Verdict.UNWATCHED}"""


def readings(store: Store, series: str, start: datetime, end: datetime, cells: list[Cell]) -> list[CellValue]:
    sql = f"""{_READINGS} AND (signal, category, slice) IN {{cells:Array(Tuple(String, String, String))}}
        ORDER BY window_start"""
    return store.select(CellValue, sql, series=series, start=start, end=end, cells=list(map(tuple, cells)))


def most_moved(store: Store, series: str, start: datetime, end: datetime) -> list[CellValue]:
    """For each signal and slice: the reading that moved most, or else the latest that could be judged."""
    sql = f"""{_READINGS}
        ORDER BY verdict DESC, if(verdict = {Verdict.MOVED}, abs(score), 0) DESC, window_start DESC,
            abs(value - expected) DESC
        LIMIT 1 BY signal, slice"""
    return store.select(CellValue, sql, series=series, start=start, end=end)


def signal_cells(store: Store, series: str, start: datetime, end: datetime, signal: str) -> list[Cell]:
    """A signal's cells: those that moved first, then all traffic, then those with the most data."""
    sql = f"""SELECT category, slice FROM ({_READINGS}) WHERE signal = {{signal:String}} GROUP BY category, slice
        ORDER BY max(verdict) DESC, slice != '', sum(verdict) DESC, avg(value) DESC, slice"""
    rows = store.query(sql, series=series, start=start, end=end, signal=signal)
    return [Cell(signal, row["category"], row["slice"]) for row in rows]


def volumes(store: Store, series: str, start: datetime, end: datetime) -> dict[datetime, int]:
    sql = f"SELECT window_start, requests FROM drift_profiles WHERE {_RANGE} ORDER BY window_start"
    rows = store.query(sql, series=series, start=start, end=end)
    return {datetime.fromisoformat(row["window_start"]): row["requests"] for row in rows}


def feedback_judged(
    store: Store, series: str, start: datetime, end: datetime
) -> dict[datetime, tuple[float, float]]:
    """The rated requests, and those with friction, of each window in which all traffic was judged."""
    sql = f"""SELECT window_start, sumIf(trials, signal = 'low_rating') AS rated,
            sumIf(total, signal = 'friction') AS friction
        FROM drift_profiles ARRAY JOIN signal, slice, trials, total WHERE {_RANGE} AND slice = ''
        GROUP BY window_start HAVING max(signal = 'friction')"""
    rows = store.query(sql, series=series, start=start, end=end)
    return {datetime.fromisoformat(row["window_start"]): (row["rated"], row["friction"]) for row in rows}


def first_window(store: Store, series: Series) -> datetime:
    sql = f"SELECT min(window_start) FROM drift_profiles WHERE {_RANGE}"
    return datetime.fromisoformat(
        store.scalar(sql, series=series.series, start=EPOCH, end=series.closed_until)
    )


def last_live_window(store: Store) -> datetime | None:
    """The last one that had traffic."""
    found = store.scalar(
        "SELECT maxOrNull(window_start) FROM drift_profiles WHERE startsWith(series, 'live-') AND requests > 0"
    )
    return datetime.fromisoformat(found) if found else None
