"""Sealing frames inside ClickHouse. Only counts and the drawn rows ever leave it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from casemill.platform.db.store import Store, chunks
from casemill.platform.db.table import UNSAMPLED_TEXT_DAYS
from casemill.platform.db.times import EPOCH, MOMENT
from casemill.platform.settings.sampling import CONTROL
from casemill.platform.stage import Context
from casemill.review.sampling.candidates import NO_TEXT
from casemill.review.sampling.signals import NORMS, signals_sql
from casemill.review.sampling.tables.frames import FrameRow, MemberRow
from casemill.review.sampling.traits import risk_sql
from casemill.traffic.assembly.public import SLICES, feedback_of
from casemill.traffic.drift.public import clocks_since
from casemill_contracts.base import Origin

_ARRIVED = f"arrived_at <= {{cutoff:{MOMENT}}}"
FIRST_SIGNAL = f"if(empty(signals), '{CONTROL}', signals[1])"
_OF_FRAMES = "frame_id IN {frames:Array(String)}"
_NEVER = 2**31 - 1
_BAND = """concat(pool, multiIf(
    (transform(concat(frame_id, '/', pool), {banded:Array(String)},
               arrayEnumerate({banded:Array(String)}), toUInt32(0)) AS nth) = 0, '',
    risk >= {higher:Array(Int32)}[nth], '/higher_risk',
    risk >= {middle:Array(Int32)}[nth], '/middle_risk', '/lower_risk'
))"""


class Cell(NamedTuple):
    """A frame's requests that have the same first signal, model, exclusion and points of risk."""

    signal: str
    model: str
    requests: int
    exclusion: str = ""
    risk: int = 0


def count_eligible(cells: Sequence[Cell]) -> tuple[int, dict[str, int]]:
    """How many requests can be drawn, and how many are excluded for each cause."""
    counts = Counter[str]()
    for cell in cells:
        counts[cell.exclusion] += cell.requests
    return counts.pop("", 0), dict(counts)


def _unframed(scope: str) -> str:
    # By arrival, which never changes: a late span can move a request's start into another window.
    return f"""{scope} AND trace_key NOT IN (
        SELECT trace_key FROM frame_members
        WHERE arrived_at >= (SELECT minOrNull(arrived_at) FROM requests WHERE {scope}))"""


def _time(store: Store, origin: Origin) -> tuple[str, dict[str, Any]]:
    """SQL for the time that decides a request's window. A live sender's clock may be wrong."""
    if origin == "import":
        return "started_at", {}
    clocks = clocks_since(store, EPOCH)
    return clocks.time, clocks.parameters


class UnframedWindow(NamedTuple):
    """A window that has requests in no frame."""

    start: datetime
    undated: bool
    """Most of them came without a time, and were given that of their arrival."""


def waiting_windows(
    store: Store, origin: Origin, width: timedelta, *, since: datetime, until: datetime, cutoff: datetime
) -> list[UnframedWindow]:
    """In order of time. What is older than `since` is taken to be framed."""
    time, parameters = _time(store, origin)
    scope = (
        f"origin = {{origin:String}} AND {time} < {{until:{MOMENT}}} AND {_ARRIVED} "
        f"AND (arrived_at >= {{since:{MOMENT}}} OR started_at >= {{since:{MOMENT}}})"
    )
    sql = f"""
        WITH toUnixTimestamp64Micro({time}) AS micros
        SELECT micros - positiveModulo(micros, {{width:Int64}}) AS start, avg(started_at = arrived_at) AS undated
        FROM requests WHERE {_unframed(scope)} GROUP BY start ORDER BY start
    """
    micro = timedelta(microseconds=1)
    parameters |= {
        "origin": origin,
        "width": width // micro,
        "since": since,
        "until": until,
        "cutoff": cutoff,
    }
    rows = store.query(sql, **parameters)
    return [UnframedWindow(EPOCH + row["start"] * micro, row["undated"] > 0.5) for row in rows]


def first_live_request(store: Store, since: datetime) -> datetime | None:
    time, parameters = _time(store, "live")
    sql = f"""SELECT minOrNull({time}) FROM requests
        WHERE origin = 'live' AND arrived_at >= {{since:{MOMENT}}} AND {time} >= {{since:{MOMENT}}}"""
    first = store.scalar(sql, since=since, **parameters)
    return datetime.fromisoformat(first) if first else None


def enrol(context: Context, frames: Sequence[FrameRow]) -> None:
    """Write the members of frames that were opened together. Doing it again adds only what is missing."""
    store, first = context.store, frames[0]
    time, parameters = _time(store, first.origin)
    parameters |= {"origin": first.origin, "cutoff": first.cutoff, "seed": first.policy.seed}
    spans = {}
    for n, frame in enumerate(frames):
        end = min(frame.window_end, frame.until)
        parameters |= {f"id{n}": frame.frame_id, f"start{n}": frame.window_start, f"end{n}": end}
        spans[f"{{id{n}:String}}"] = f"({time} >= {{start{n}:{MOMENT}}} AND {time} < {{end{n}:{MOMENT}}})"
    scope = f"origin = {{origin:String}} AND {_ARRIVED} AND ({' OR '.join(spans.values())})"
    if first.origin == "live":  # no index knows that time, but it is never after the arrival
        scope += f" AND arrived_at >= {{start0:{MOMENT}}}"
    frame_id = f"multiIf({', '.join(f'{span}, {id_}' for id_, span in spans.items())}, '')"
    derived = {
        "random_number": "bitShiftRight(sipHash64({seed:String}, toString(app), request_id), 11) / exp2(53)",
        "signals": f"{signals_sql(context, first.policy, parameters)} AS signals",
        "risk": risk_sql(first.risk_scores, FIRST_SIGNAL, parameters),
        "exclusion": f"""multiIf({NO_TEXT}, 'no_text',
            arrived_at < {{cutoff:{MOMENT}}} - INTERVAL {UNSAMPLED_TEXT_DAYS} DAY, 'text_expired', '')""",
        "tools": "arraySort(arrayDistinct(tools))",
        "frame_id": "waiting.frame_id",
        "trace_key": "waiting.trace_key",
    }
    columns = list(MemberRow.model_fields)
    store.execute(
        f"""
        INSERT INTO frame_members ({", ".join(columns)})
        SELECT {", ".join(derived.get(column, column) for column in columns)}
        FROM (SELECT *, {frame_id} AS frame_id FROM requests WHERE {_unframed(scope)}) AS waiting
        LEFT JOIN ({feedback_of(scope, _ARRIVED)}) AS given ON given.trace_key = waiting.trace_key
        LEFT JOIN (SELECT {frame_id} AS frame_id, {NORMS} FROM requests WHERE {scope} GROUP BY frame_id) AS norms
            ON norms.frame_id = waiting.frame_id
        """,
        **parameters,
    )


def cells(store: Store, frames: Sequence[FrameRow]) -> dict[str, list[Cell]]:
    sql = f"""
        SELECT frame_id, {FIRST_SIGNAL} AS signal, model, exclusion, risk, count() AS requests
        FROM frame_members WHERE {_OF_FRAMES} GROUP BY ALL ORDER BY ALL
    """
    found = defaultdict(list)
    for row in store.query(sql, frames=[frame.frame_id for frame in frames]):
        found[row.pop("frame_id")].append(Cell(**row))
    return found


def _stratified(frames: Sequence[FrameRow]) -> tuple[str, dict[str, Any]]:
    """SQL for the members that can be drawn, with the `stratum` in which the plan puts each."""
    strata = [(frame.frame_id, stratum) for frame in frames for stratum in frame.strata]
    pools = {f"{id_}/{signal}": stratum.pool for id_, stratum in strata for signal in stratum.signals}
    bands = {(f"{id_}/{s.pool}", s.risk): s.least_points or 0 for id_, s in strata if s.risk}
    sql = f"""
        SELECT *, transform(concat(frame_id, '/', {FIRST_SIGNAL}),
                            {{signals:Array(String)}}, {{pools:Array(String)}}, '') AS pool,
               {_BAND if bands else "pool"} AS band,
               if(concat(frame_id, '/', band, '/', model) IN {{split:Array(String)}},
                  concat(band, '/', model), band) AS stratum
        FROM frame_members WHERE {_OF_FRAMES} AND exclusion = ''
    """
    return sql, {
        "frames": [frame.frame_id for frame in frames],
        "signals": list(pools),
        "pools": list(pools.values()),
        "split": [f"{id_}/{stratum.name}" for id_, stratum in strata if stratum.model],
        "banded": (banded := sorted({pool for pool, _ in bands})),
        **{risk: [bands.get((pool, risk), _NEVER) for pool in banded] for risk in ("middle", "higher")},
    }


def stratum_sizes(store: Store, frame: FrameRow) -> dict[str, int]:
    members, parameters = _stratified([frame])
    rows = store.query(f"SELECT stratum, count() AS size FROM ({members}) GROUP BY stratum", **parameters)
    return {row["stratum"]: row["size"] for row in rows}


def count_slices(store: Store, frames: Sequence[FrameRow]) -> None:
    members, parameters = _stratified(frames)
    sql = f"""
        INSERT INTO frame_slices (frame_id, dimension, value, stratum, requests, cutoff)
        SELECT frame_id, slice.1, slice.2, stratum, count(), {{cutoff:{MOMENT}}}
        FROM ({members}) ARRAY JOIN {SLICES} AS slice WHERE slice.2 != '' GROUP BY frame_id, slice, stratum
    """
    store.execute(sql, cutoff=frames[0].cutoff, **parameters)


def lowest(store: Store, frames: Sequence[FrameRow]) -> dict[tuple[str, str], list[MemberRow]]:
    """For each frame and stratum, its planned count of members with the lowest random numbers, in order."""
    members, parameters = _stratified(frames)
    wanted = {(frame.frame_id, s.name): s.drawn for frame in frames for s in frame.strata}
    sql = f"""
        SELECT frame_id, stratum, groupArraySorted({max(wanted.values())})((random_number, trace_key)).2 AS keys
        FROM ({members}) GROUP BY frame_id, stratum
    """
    keys = {(row["frame_id"], row["stratum"]): row["keys"] for row in store.query(sql, **parameters)}
    keys = {place: keys.get(place, [])[:count] for place, count in wanted.items()}
    condition = f"{_OF_FRAMES} AND trace_key IN {{keys:Array(String)}}"
    rows = {
        row.trace_key: row
        for part in chunks(key for chosen in keys.values() for key in chosen)
        for row in store.where(MemberRow, condition, frames=parameters["frames"], keys=part)
    }
    return {place: [rows[key] for key in chosen if key in rows] for place, chosen in keys.items()}
