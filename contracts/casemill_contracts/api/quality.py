"""The estimate of the pass rate."""

from typing import Literal, get_args

from pydantic import Field

from casemill_contracts.api.assembly import Moment
from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.api.label_files import OutOfOrder
from casemill_contracts.api.labels import LabelSource
from casemill_contracts.dimensions import SliceDimension

QualityBy = Literal[SliceDimension, "window"]
EVERY_SLICING: tuple[QualityBy, ...] = get_args(QualityBy)


class QualityQuery(Arguments):
    days: int | None = Field(None, ge=1, le=10_000)
    """Only the newest frames, counted back from the last one."""
    since: Moment = None
    until: Moment = None
    by: tuple[QualityBy, ...] = EVERY_SLICING
    slices: int = Field(50, ge=1, le=1000)
    """How many of each dimension's largest slices to give."""
    source: LabelSource | None = None
    """Count only labels from this source."""
    labels_only: bool = False
    """Leave out a judge's scores."""


class SliceQuality(Reply):
    slice: str | None
    """Such as `model=gpt-4o` or `window=2026-03-01T00:00:00Z`; null for all traffic."""
    dimension: str | None
    value: str | None
    estimate: float | None
    """Null while most of the traffic is in strata that have no label, or `gaps` make up most of the interval."""
    low: float
    high: float
    labels: int
    sources: dict[str, int]
    judged: int
    """How many requests a judge's scores add. They narrow the interval, and cannot bias the estimate."""
    labels_low: float
    labels_high: float
    """The interval from the labels alone."""
    thin: bool
    requests: int
    covered: int
    """How many of the requests the estimate speaks for: those in frames with at least one label."""
    feedback_rate: float | None
    """The share of rated requests that were rated well."""
    feedback_count: int
    feedback_coverage: float | None
    gaps: int
    """Samples that labeling passed over in the random order. Each widens the interval by its whole weight."""
    ahead: int
    """Labels that do not count until labeling has come as far as them."""
    picked: int = 0
    """Labels of picked requests that do not count. Given for all traffic only."""

    @property
    def advice(self) -> str:
        said = OutOfOrder(gaps=self.gaps, ahead=self.ahead).advice
        if not self.picked:
            return said
        labels = (
            "1 label of a picked request does"
            if self.picked == 1
            else f"{self.picked:,} labels of picked requests do"
        )
        return f"{labels} not count, because only random samples speak for all traffic. {said}".strip()
