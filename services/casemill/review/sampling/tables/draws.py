"""Draws: why each sample was chosen, and how much production traffic it stands for."""

from collections.abc import Iterable
from datetime import datetime

from casemill.platform.db.store import Store
from casemill.platform.db.table import TEXT_FREE_DAYS, Dimension, Retention, Row, Table
from casemill_contracts.events.samples import Purpose


class DrawRow(Row):
    """One choice of a request as a sample. A sample can have several, and at most one for the estimate."""

    table = Table(
        "draws",
        owner="sampling",
        order_by="sample_id, draw_id",
        keep_earliest="drawn_at",
        retention=(Retention(TEXT_FREE_DAYS, "drawn_at"),),
        erase_by=("trace_key", "sample_id"),
        indexes=("by_draw draw_id TYPE bloom_filter",),
    )
    sample_id: str
    draw_id: str
    request_id: str
    trace_key: str
    purpose: Purpose
    source_kind: Dimension
    """What chose it: `frame`, `alert`, `filter` or `person`, among others."""
    source_id: str
    """For the estimate, the frame's id."""
    policy_version: Dimension = ""
    stratum: Dimension
    """Outside a frame, the purpose."""
    signals: tuple[str, ...] = ()
    """Every signal that the request showed when drawn, such as `low_rating`. The first one sets its stratum."""
    inclusion_probability: float | None = None
    """Null when the request was not chosen at random."""
    random_number: float = 0.0
    """The request's permanent random number. Labeling in this order keeps a stratum's labels random."""
    position: float = 0.0
    """Its place in its stratum's random order, from 0 to 1. Labeling in this order reaches every stratum."""
    app: Dimension = ""
    tenant: Dimension = ""
    model: Dimension = ""
    prompt_version: Dimension = ""
    language: Dimension = ""
    tools: tuple[str, ...] = ()
    started_at: datetime
    drawn_at: datetime


def production_weights(store: Store, sample_ids: Iterable[str]) -> dict[str, float]:
    """How many requests each sample stands for. One that no frame drew has no weight, and is left out."""
    return {
        draw.sample_id: 1 / draw.inclusion_probability
        for draw in store.among(DrawRow, "sample_id", sample_ids)
        if draw.purpose == "estimate" and draw.inclusion_probability
    }
