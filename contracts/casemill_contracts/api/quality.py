"""The estimate of the pass rate."""

from typing import Literal, get_args

from pydantic import Field

from casemill_contracts.api.assembly import Moment
from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.api.label_files import OutOfOrder
from casemill_contracts.api.labels import LabelSource
from casemill_contracts.dimensions import SliceDimension

QualityBy = Literal[SliceDimension, "topic", "window", "code"]
EVERY_SLICING: tuple[QualityBy, ...] = tuple(name for name in get_args(QualityBy) if name != "code")
"""A code's row is no pass rate, so it has to be asked for."""
NONE = "(none)"
"""In a slice's name: the failures that have no code, or the requests that have no topic."""

Cause = Literal[
    "no_traffic",
    "no_frame",
    "no_text",
    "outside_period",
    "no_label",
    "other_source",
    "other_version",
    "picked",
    "ahead",
    "gaps",
    "few_labels",
    "no_values",
]


class Reason(Reply):
    """Why there is no estimate, or no row of a dimension."""

    cause: Cause
    text: str


class LabelChoice(Arguments):
    """Which labels an estimate rests on."""

    days: int | None = Field(None, ge=1, le=10_000)
    """Only the newest frames, counted back from the last one."""
    since: Moment = None
    until: Moment = None
    source: LabelSource | None = None
    """Count only labels from this source."""
    guideline_version: str | None = Field(None, max_length=100)
    """Count only labels that were given under this version of the guideline."""


class QualityQuery(LabelChoice):
    by: tuple[QualityBy, ...] = EVERY_SLICING
    slices: int = Field(50, ge=1, le=1000)
    """How many of each dimension's largest slices to give. Every code is given."""
    labels_only: bool = False
    """Leave out a judge's scores."""


class SliceQuality(Reply):
    slice: str | None
    """Such as `model=gpt-4o` or `window=2026-03-01T00:00:00Z`; null for all traffic."""
    dimension: str | None
    value: str | None
    estimate: float | None
    """The pass rate; in a code's row, the share of requests that fail with it.

    Null while most of the traffic is in strata that have no label, or `gaps` make up most of the interval.
    """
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
    """Labels of picked requests that do not count. Given for all traffic and for codes."""
    name: str | None = None
    """A topic's name."""
    failures: int | None = None
    """In a code's row, how many of the `labels` have the code."""
    other_versions: int = 0
    """Labels of random samples that `guideline_version` leaves out. Given for all traffic only."""
    version_gaps: int = 0
    """How many of the `gaps` are such samples."""
    reasons: tuple[Reason, ...] = ()
    """Why there is nothing to show. Given in the first row."""

    @property
    def notes(self) -> list[str]:
        """What a reader of the first row's figures must know, in sentences."""
        reasons = [reason.text for reason in self.reasons]
        if self.estimate is None:
            return reasons
        said = []
        if left_out := self.requests - self.covered:
            said.append(
                f"The estimate leaves out {left_out:,} requests, from periods in which no label counts yet."
            )
        return [*said, *filter(None, [self.advice]), *reasons]

    @property
    def advice(self) -> str:
        said = [picked_text(self.picked)] * bool(self.picked)
        said += [other_versions_text(self.other_versions, self.version_gaps)] * bool(self.other_versions)
        order = OutOfOrder(gaps=self.gaps - self.version_gaps, ahead=self.ahead).advice
        return " ".join([*said, order]).strip()


def picked_text(count: int) -> str:
    labels = "1 label of a picked request does" if count == 1 else f"{count:,} labels of picked requests do"
    return f"{labels} not count, because only random samples speak for all traffic."


def other_versions_text(count: int, gaps: int) -> str:
    labels = "1 label is" if count == 1 else f"{count:,} labels are"
    widening = (
        f" This version's part of the random order has {gaps:,} of them as gaps, which widens the interval."
    )
    return f"{labels} left out by the choice of a guideline version.{widening * bool(gaps)}"
