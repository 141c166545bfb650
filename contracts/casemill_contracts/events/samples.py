"""Events about samples."""

from typing import Literal

from pydantic import AwareDatetime

from casemill_contracts.base import Event

Purpose = Literal["estimate", "targeted", "manual", "shadow", "judge"]
"""Why a request was drawn. Only `estimate` draws enter the quality estimate; `shadow` and
`judge` draws are read by a program and are not queued for people."""


class DrawRequested(Event):
    """Asks sampling for a draw outside any frame, such as the requests behind a drift alert."""

    type: Literal["draw_requested"] = "draw_requested"
    purpose: Purpose
    source_kind: str
    """What asked, as lineage names it: `alert`, for one."""
    source_id: str
    trace_keys: tuple[str, ...]
    inclusion_probability: float | None = None


class SealRequested(Event):
    """Asks sampling to draw from the live traffic so far, without waiting for its window to close."""

    type: Literal["seal_requested"] = "seal_requested"
    requested_at: AwareDatetime


class DrawnTraceChanged(Event):
    """A trace that was drawn has been assembled again, so its draws and its sample may be out of date."""

    type: Literal["drawn_trace_changed"] = "drawn_trace_changed"
    trace_key: str


class SampleEvent(Event):
    sample_id: str
    request_id: str

    def partition_key(self) -> str:
        return self.sample_id


class SampleDrawn(SampleEvent):
    """A request was chosen, and waits for the deep pass."""

    type: Literal["sample_drawn"] = "sample_drawn"
    trace_key: str
    draw_id: str
    purpose: Purpose
    refresh: bool = False
    """Its trace has grown since it was drawn, so a sample that exists is brought up to date."""


class SampleReady(SampleEvent):
    """A sample has had the deep pass and can be read. It is sent for each of its draws, and after a refresh."""

    type: Literal["sample_ready"] = "sample_ready"
    draw_id: str
    purpose: Purpose
    content_hash: str


class SampleRefreshed(SampleEvent):
    """Late spans may have changed its facts, of which a case has a copy, or a flag withheld or returned it."""

    type: Literal["sample_refreshed"] = "sample_refreshed"
