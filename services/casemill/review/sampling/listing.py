"""Draws and samples as they are listed and exported."""

from collections.abc import Iterator
from typing import Any

from casemill.platform.stage import Context
from casemill.traffic.assembly.public import of_samples
from casemill.traffic.redaction.public import KEPT, READABLE
from casemill_contracts.api.sampling import DrawFilter, ListedDraw

_CONDITIONS = {
    "sample_id": "sample_id = {sample_id:String}",
    "purpose": "purpose = {purpose:String}",
    "source": "source_id = {source:String}",
    "stratum": "startsWith(concat(stratum, '/'), concat({stratum:String}, '/'))",
    "signal": "has(signals, {signal:String})",
    "since": "started_at >= {since:DateTime64(6, 'UTC')}",
    "until": "started_at < {until:DateTime64(6, 'UTC')}",
}


def _sql(context: Context, wanted: DrawFilter) -> tuple[str, dict[str, Any]]:
    given = wanted.model_dump(exclude_none=True, exclude={"where"})
    of_requests, parameters = of_samples(context, wanted.where)
    return " AND ".join((of_requests, *(_CONDITIONS[name] for name in given))), given | parameters


def listed_draws(
    context: Context, wanted: DrawFilter, *, limit: int | None = None, offset: int = 0
) -> Iterator[ListedDraw]:
    """The newest first."""
    condition, parameters = _sql(context, wanted)
    sql = f"""
        SELECT *, multiIf(NOT ({KEPT}), 'withdrawn', NOT ({READABLE}), 'flagged',
                          sample_id IN (SELECT sample_id FROM samples), 'ready',
                          waiting, 'waiting', 'missing') AS text
        FROM draws WHERE {condition} ORDER BY drawn_at DESC, source_id, position, draw_id
    """
    if limit:
        sql += "LIMIT {limit:UInt64} OFFSET {offset:UInt64}"
        parameters |= {"limit": limit, "offset": offset}
    return context.store.stream(ListedDraw, sql, **parameters)


def readable_sample_ids(context: Context, wanted: DrawFilter) -> list[str]:
    condition, parameters = _sql(context, wanted)
    sql = f"""
        SELECT sample_id FROM samples
        WHERE {READABLE} AND sample_id IN (SELECT sample_id FROM draws WHERE {condition}) ORDER BY sample_id
    """
    return [row["sample_id"] for row in context.store.query(sql, **parameters)]
