"""A series is a run of windows of one width, of live traffic or of imports that continue each other."""

from datetime import datetime, timedelta

from pydantic import BaseModel

from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.platform.db.times import EPOCH, MOMENT
from casemill.traffic.drift.signals import Cell
from casemill_contracts.api.drift import Pin, SeriesFacts
from casemill_contracts.columns import Dimension


class Incident(BaseModel):
    """What judging must remember of an alert. Windows are named by their position in the series."""

    alert_id: str
    cell: Cell
    """The number that it follows."""
    shift: float
    """How far that number has moved."""
    signals: list[str]
    slices: list[str]
    """With `signals`, what it accounts for."""
    buckets: list[str] = []
    """Of topics, it accounts only for these."""
    usual: float | None = None
    """The level that `shift` starts from."""
    began_at: datetime
    """The window in which it most likely began."""
    window_start: datetime
    began: int
    """The first window that it is judged on. In a thin slice, that is before `began_at`."""
    opened: int
    maybe_rhythm: bool = False
    """It was mild, and came before a whole day had been seen."""
    by_mix: bool = False
    """Slices' shares of the traffic moved, rather than any slice in itself."""
    paged: bool = False
    acknowledged: bool = False
    fast: list[str] = []
    """The keys of the fast path's findings that paged for it."""
    held: bool = False
    """The fast path still sees it, and speaks for it."""
    ended: int | None = None
    accepted: bool = False
    resolved_at: datetime | None = None
    """When a person or the fast path resolved it. It is followed in silence through the traffic from before then."""


class Series(Row, SeriesFacts):
    """How far a series has been judged. It is written last, so a crash repeats windows and skips none."""

    table = Table(
        "drift_series",
        owner="drift",
        order_by="series",
        keep_highest="closed_until",
        retention=(Retention(TEXT_FREE_DAYS, "written_at"),),
        erase_by=(),
    )
    closed_until: datetime = EPOCH
    idle_windows: int = 0
    """How many of the last windows were empty."""
    incidents: tuple[Incident, ...] = ()
    written_at: datetime

    @property
    def width(self) -> timedelta:
        return timedelta(seconds=self.window_seconds)


class ImportPlan(Row):
    """Which windows an import fills. It is decided once, so that a retry fills the same ones."""

    table = Table(
        "drift_imports",
        owner="drift",
        order_by="closed_at",
        retention=(Retention(TEXT_FREE_DAYS, "closed_at"),),
        erase_by=(),
    )
    closed_at: datetime
    previous_closed_at: datetime
    series: Dimension = ""
    """Empty if the import brought no dated row."""
    window_seconds: int = 0
    start: datetime = EPOCH
    end: datetime = EPOCH
    requests: int
    undated: int


class PinRow(Row, Pin):
    """A person fixed a series' reference to a range of time, or let it roll again. The latest counts."""

    table = Table("drift_pins", owner="drift", order_by="series, at", retention=(), erase_by=())


class Arrivals(BaseModel):
    """The rows of one import. `early` and `late` leave out the odd wrong date."""

    requests: int
    undated: int
    early: datetime | None
    late: datetime | None


def arrivals(store: Store, after: datetime, until: datetime) -> Arrivals:
    return store.select(
        Arrivals,
        f"""SELECT count() AS requests, countIf(started_at = arrived_at) AS undated,
            quantileExactOrNullIf(0.01)(started_at, started_at != arrived_at) AS early,
            quantileExactOrNullIf(0.99)(started_at, started_at != arrived_at) AS late
        FROM requests
        WHERE origin = 'import' AND arrived_at > {{after:{MOMENT}}} AND arrived_at <= {{until:{MOMENT}}}""",
        after=after,
        until=until,
    )[0]


def all_series(store: Store) -> list[Series]:
    """Live ones first, and then by when they were last judged."""
    return store.where(Series, "windows > 0 ORDER BY origin != 'live', written_at DESC")


def find_series(store: Store, name: str) -> Series | None:
    return store.first(Series, "series = {name:String}", name=name)


def plan_of(store: Store, closed_at: datetime) -> ImportPlan | None:
    return store.first(ImportPlan, f"closed_at = {{at:{MOMENT}}}", at=closed_at)


def latest_plan(store: Store) -> ImportPlan | None:
    return store.first(ImportPlan, "1 ORDER BY closed_at DESC")


def latest_pin(store: Store, series: str) -> PinRow | None:
    return store.first(PinRow, "series = {series:String} ORDER BY at DESC", series=series)
