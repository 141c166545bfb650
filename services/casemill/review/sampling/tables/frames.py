"""Frames: the frozen lists of requests from which draws for the estimate are made."""

from collections.abc import Sequence
from datetime import datetime
from enum import IntEnum
from typing import Annotated, Any

from pydantic import field_validator

from casemill.platform.db.store import Store
from casemill.platform.db.table import BY_WHOLE_PARTS, SMALL_PARTS, TEXT_FREE_DAYS, Retention, Row, Table
from casemill.platform.settings.sampling import SamplingSettings
from casemill_contracts.api.sampling import FrameFacts, StratumFacts
from casemill_contracts.base import After, Origin
from casemill_contracts.columns import Column, Dimension


class FrameStage(IntEnum):
    OPENED = 1
    PLANNED = 2
    SEALED = 3


class Stratum(StratumFacts):
    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.pool, self.risk and f"{self.risk}_risk", self.model)))

    @property
    def probability(self) -> float:
        return self.drawn / self.population


class FrameRow(Row, FrameFacts):
    """The requests of a window that were in no frame yet, and how draws were spread over them.

    Each stage fixes what the next depends on, so a seal that is cut short resumes to the same end.
    """

    table = Table(
        "frames",
        owner="sampling",
        order_by="frame_id",
        keep_highest="stage",
        retention=(Retention(TEXT_FREE_DAYS, "cutoff"),),
        erase_by=(),
    )
    stage: Annotated[int, Column("UInt8"), After("frame_id")] = FrameStage.OPENED
    """1 when its bounds are fixed, 2 when its members and allocation are, 3 when its draws are out."""
    policy: SamplingSettings
    """With its seed, which stays in the store."""
    until: Annotated[datetime, After("window_end")]
    """Only requests that started before this time are in it."""
    strata: Annotated[tuple[Stratum, ...], After("drawn")] = ()
    undated: Annotated[bool, After("risk_scores")] = False
    """An import of rows without timestamps, which shares no budget with other frames."""

    @field_validator("policy", mode="before")
    @classmethod
    def _as_recorded(cls, policy: Any) -> Any:
        """Format 1 did neither, and its frames must not read as if they had."""
        return {"follow_traffic": False, "learn_risk": False} | policy if isinstance(policy, dict) else policy

    def stratum_of(self, signal: str, risk: int, model: str) -> Stratum | None:
        """Where the plan puts a member with this first signal, these points and this model."""
        fitting = (
            each
            for each in self.strata
            if signal in each.signals
            and each.model in (model, "")
            and (each.least_points is None or each.least_points <= risk)
        )
        return max(fitting, key=lambda s: (s.least_points is not None, s.least_points, s.model), default=None)


class MemberRow(Row):
    """A request as its frame saw it. Later feedback and later spans change nothing here."""

    table = Table(
        "frame_members",
        owner="sampling",
        order_by="frame_id, toStartOfHour(arrived_at), trace_key",
        retention=(Retention(TEXT_FREE_DAYS, "arrived_at"),),
        erase_by=("trace_key",),
        indexes=("by_arrival arrived_at TYPE minmax",),
        settings=SMALL_PARTS | BY_WHOLE_PARTS,
    )
    frame_id: Dimension
    trace_key: str
    request_id: str
    sample_id: str
    random_number: float
    signals: tuple[str, ...]
    exclusion: Dimension
    """`no_text`, `text_expired`, or empty if it could be drawn."""
    app: Dimension
    tenant: Dimension
    model: Dimension
    prompt_version: Dimension
    language: Dimension
    tools: tuple[str, ...]
    started_at: datetime
    arrived_at: datetime
    risk: Annotated[int, Column("Int32")] = 0
    """The points of its traits, by the risk score with which the frame was opened."""


class SliceCount(Row):
    """How many of a stratum's requests are in a slice."""

    table = Table(
        "frame_slices",
        owner="sampling",
        order_by="frame_id, dimension, value, stratum",
        retention=(Retention(TEXT_FREE_DAYS, "cutoff"),),
        erase_by=(),
    )
    frame_id: Dimension
    dimension: Dimension
    value: str
    stratum: Dimension
    requests: int
    cutoff: datetime


def unsealed(store: Store, origin: Origin) -> list[FrameRow]:
    condition = f"origin = {{origin:String}} AND stage < {FrameStage.SEALED} ORDER BY window_start"
    return store.where(FrameRow, condition, origin=origin)


def frames_between(store: Store, origin: Origin, first: datetime, last: datetime) -> list[FrameRow]:
    """The frames of the windows that start in a span of time, its ends included."""
    return store.where(
        FrameRow,
        "origin = {origin:String} "
        "AND window_start BETWEEN {first:DateTime64(6, 'UTC')} AND {last:DateTime64(6, 'UTC')}",
        origin=origin,
        first=first,
        last=last,
    )


def furthest_live_frame(store: Store) -> FrameRow | None:
    return store.first(FrameRow, "origin = 'live' ORDER BY until DESC, window_start DESC")


def sealed_frames(store: Store, *, cutoff: datetime | None = None) -> list[FrameRow]:
    """The newest first. With `cutoff`, only those that one seal made."""
    only = "AND cutoff = {cutoff:DateTime64(6, 'UTC')}" if cutoff else ""
    condition = f"stage = {FrameStage.SEALED} {only} ORDER BY window_start DESC, cutoff DESC"
    return store.where(FrameRow, condition, cutoff=cutoff)


_PERIOD = "BETWEEN {first:DateTime64(6, 'UTC')} AND {last:DateTime64(6, 'UTC')}"


OF_PERIOD = f"(SELECT frame_id FROM frames WHERE stage = {FrameStage.SEALED} AND window_start {_PERIOD})"
"""SQL for the ids of the frames of a `period`, which may be too many for a parameter."""


def period(frames: Sequence[FrameRow]) -> dict[str, Any]:
    starts = [frame.window_start for frame in frames]
    return {"first": min(starts), "last": max(starts)}
