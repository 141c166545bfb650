"""What the fast path has learned of a series, and what it has paged for."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel

from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.platform.db.times import EPOCH, MOMENT
from casemill.traffic.drift.explanation import Evidence
from casemill.traffic.drift.signals import Cell
from casemill_contracts.columns import Column, Dimension


class Episode(BaseModel):
    """One finding of the fast path, and the alert that it feeds."""

    key: str
    alert_id: str
    evidence: Evidence
    began_at: datetime
    raised_at: datetime
    """These two are the alert's, which the hourly path may have opened earlier."""
    paged_at: datetime
    judged_until: datetime
    """When `evidence` was given. The last can end before the one before it did."""
    why: str
    cell: Cell
    """The number that must come back to `usual` for the alert to resolve."""
    usual: float = 0
    shift: float = 0
    """These two are means, as the hourly path has them."""
    earlier_shift: float = 0
    """How far the hourly path had seen that number move before."""
    fell_at: datetime | None = None
    """When the large move ended."""
    next_look: datetime | None = None
    left_over: float = 0
    """What is left of the move since then, for the hourly path to follow."""
    closed_at: datetime | None = None
    """Traffic from then on is no part of it."""
    resolved_at: datetime | None = None
    """When the fast path found that, if it was not a person or the hourly path that closed the alert."""
    why_closed: str = ""
    accepted: bool = False
    page_told: bool = False
    told: bool = False
    """Whether the alert's tables hold all of this."""

    @property
    def signals(self) -> list[str]:
        return [self.evidence.cell.signal, *(each.signal for each in self.evidence.also)]

    @property
    def slices(self) -> list[str]:
        cell = self.evidence.cell
        beside = (each.slice for each in self.evidence.also if each.signal == cell.signal and each.slice)
        return [cell.slice, *self.evidence.overlaps, *beside]


class Watched(BaseModel):
    """How far the fast path has come, and how many signals it has seen enough of to judge."""

    judged_until: datetime
    signals: int = 0


class FastRow(Row, Watched):
    """It is written with each start and end of an incident, and otherwise every few minutes."""

    table = Table(
        "drift_fast",
        owner="drift",
        order_by="series, closed_at",
        keep_highest="revision",
        retention=(Retention(TEXT_FREE_DAYS, "written_at"),),
        erase_by=(),
    )
    series: Dimension
    closed_at: datetime = EPOCH
    """Of the import that it follows. Each has a row, so that an undo can go back to the one before."""
    revision: Annotated[int, Column("UInt64")] = 0
    detector: str
    episodes: tuple[Episode, ...] = ()
    written_at: datetime


class _Paged(BaseModel):
    episodes: tuple[Episode, ...]


_LATEST = "series = {series:String} ORDER BY closed_at DESC"


def latest_row(store: Store, series: str) -> FastRow | None:
    return store.first(FastRow, _LATEST, series=series)


def latest_write(store: Store, series: str) -> tuple[int, datetime] | None:
    sql = f"SELECT revision, written_at FROM drift_fast WHERE {_LATEST} LIMIT 1"
    rows = store.query(sql, series=series)
    return (rows[0]["revision"], datetime.fromisoformat(rows[0]["written_at"])) if rows else None


def episodes_of(store: Store, series: str) -> tuple[Episode, ...]:
    sql = f"SELECT episodes FROM drift_fast WHERE {_LATEST} LIMIT 1"
    return next((row.episodes for row in store.select(_Paged, sql, series=series)), ())


def watched(store: Store, series: str, closed_by: datetime | None = None) -> Watched | None:
    """As it stands, or as it stood after the imports up to a time."""
    earlier = f"closed_at <= {{by:{MOMENT}}}" if closed_by else "1"
    sql = f"SELECT judged_until, signals FROM drift_fast WHERE {earlier} AND {_LATEST} LIMIT 1"
    return next(iter(store.select(Watched, sql, series=series, by=closed_by or EPOCH)), None)
