"""Draws: why each sample was chosen, and how much production traffic it stands for."""

from collections.abc import Iterable

from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill_contracts.api.sampling import Draw


class DrawRow(Row, Draw):
    """One choice of a request as a sample. A sample can have several, and at most one for the estimate."""

    table = Table(
        "draws",
        owner="sampling",
        order_by="sample_id, draw_id",
        keep_earliest="drawn_at",
        retention=(Retention(TEXT_FREE_DAYS, "drawn_at"),),
        erase_by=("trace_key", "sample_id"),
        indexes=("by_draw draw_id TYPE bloom_filter", "by_trace trace_key TYPE bloom_filter"),
    )
    waiting: bool = False
    """Its trace is still running, so it has not gone on to the deep pass."""
    trace_version: int = 0
    """The `version` of the request that it describes, if that is a trace, which can grow."""


def drawn_as(store: Store, trace_keys: Iterable[str]) -> dict[str, str]:
    sql = (
        "SELECT trace_key, argMin(sample_id, (drawn_at, sample_id)) AS first FROM draws "
        "WHERE trace_key IN {keys:Array(String)} GROUP BY trace_key SETTINGS final = 0"
    )
    return store.lookup(sql, trace_keys)


def production_weights(store: Store, sample_ids: Iterable[str]) -> dict[str, float]:
    """How many requests each sample stands for. One that no frame drew has no weight, and is left out."""
    return {
        draw.sample_id: 1 / draw.inclusion_probability
        for draw in store.among(DrawRow, "sample_id", sample_ids)
        if draw.purpose == "estimate" and draw.inclusion_probability
    }
