"""Shadows: engines that are shown a share of live traffic for as long as they are on."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import BaseModel

from casemill.platform.db.store import Store
from casemill.platform.db.table import Row, Table
from casemill.release.replay.traffic import SAMPLED, Request, requests_where
from casemill_contracts.api.replay import ShadowFacts
from casemill_contracts.base import After
from casemill_contracts.engine import Engine

_SINCE = "{since:DateTime64(6, 'UTC')}"
_RUNS = "SELECT run_id FROM runs WHERE shadow = {id:String}"
_DRAWN = f"SELECT sample_id FROM draws WHERE source_id = {{id:String}} AND drawn_at > {_SINCE}"


class Shadow(Row, ShadowFacts):
    """A standing order to mirror live traffic."""

    table = Table("shadows", owner="replay", order_by="shadow_id", retention=(), erase_by=())
    engine: Annotated[Engine, After("name")]


class ShadowCursor(Row):
    """A shadow has taken its share of the requests that arrived until this time."""

    table = Table("shadow_cursors", owner="replay", order_by="shadow_id", retention=(), erase_by=())
    shadow_id: str
    until: datetime


class Bucket(BaseModel):
    """A shadow's results in one stretch of time. Medians are over the requests that it answered."""

    start: datetime
    mirrored: int
    graded: int
    agreed: int
    latency: float | None
    recorded_latency: float | None
    tokens: float | None
    recorded_tokens: float | None


def shadows(store: Store) -> list[Shadow]:
    return store.where(Shadow, "1 ORDER BY started_at DESC")


def share_of_arrivals(
    store: Store, shadow: Shadow, since: datetime, until: datetime, most: int
) -> list[Request]:
    condition = (
        f"origin = 'live' AND arrived_at > {_SINCE} AND arrived_at <= {{until:DateTime64(6, 'UTC')}} "
        "AND sipHash64(trace_key) % 1000000 < {share:Float64} * 1000000"
    )
    return requests_where(store, condition, most, since=since, until=until, share=shadow.share)


def drawn_since(store: Store, shadow_id: str, since: datetime) -> int:
    return int(store.scalar(f"SELECT count() FROM ({_DRAWN})", id=shadow_id, since=since))


def waiting(store: Store, shadow_id: str, since: datetime, most: int) -> list[Request]:
    """The shadow's samples that are in none of its runs yet."""
    replayed = f"SELECT sample_id FROM run_cases WHERE run_id IN ({_RUNS} AND created_at > {_SINCE})"
    condition = f"sample_id IN ({_DRAWN}) AND {SAMPLED} AND sample_id NOT IN ({replayed})"
    return requests_where(store, condition, most, id=shadow_id, since=since)


def latest_batches(store: Store, shadow_id: str, most: int, offset: int = 0) -> list[str]:
    rows = store.query(f"{_RUNS} ORDER BY created_at DESC LIMIT {most:d} OFFSET {offset:d}", id=shadow_id)
    return [row["run_id"] for row in rows]


def buckets(store: Store, shadow_id: str, since: datetime, width: timedelta) -> list[Bucket]:
    batches = f"run_id IN ({_RUNS} AND created_at > {_SINCE})"
    return store.select(
        Bucket,
        f"""
        SELECT toDateTime64(toStartOfInterval(c.created_at, toIntervalSecond({{width:UInt32}})), 6, 'UTC') AS start,
            count() AS mirrored,
            countIf(status IN ('passed', 'failed', 'model_failed')) AS graded,
            countIf(status = 'passed') AS agreed,
            medianExactIf(latency_ms, calls > 0) AS latency,
            medianExactIf(recorded_latency_ms, calls > 0) AS recorded_latency,
            medianExactIf(output_tokens, calls > 0) AS tokens,
            medianExactIf(recorded_output_tokens, calls > 0) AS recorded_tokens
        FROM (
            SELECT run_id, case_id, status, calls, latency_ms, output_tokens
            FROM results WHERE config = 'candidate' AND {batches}
        ) AS r
        JOIN (
            SELECT run_id, case_id, created_at, recorded_latency_ms, recorded_output_tokens
            FROM run_cases WHERE {batches}
        ) AS c USING (run_id, case_id)
        GROUP BY start ORDER BY start
        """,
        id=shadow_id,
        since=since,
        width=int(width.total_seconds()),
    )
