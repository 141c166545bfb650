"""The sampling policy."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from casemill.lib.ids import derive_id
from casemill.platform.settings.conditions import ConditionText
from casemill.platform.settings.section import Duration, Section

CONTROL = "control"
OTHER_SIGNALS = "other_signals"
GOOD_FEEDBACK = "good_feedback"
LOW_RATING = "low_rating"


class SamplingSettings(Section):
    window: Duration = Field(timedelta(days=1), ge=timedelta(minutes=1), le=timedelta(days=5))
    """How much traffic one budget is spent on. At most 5 days, because unsampled text is kept for 7."""
    budget: int = Field(200, ge=2, le=100_000)
    """How many requests are drawn from a window."""
    floor: int = Field(10, ge=1)
    """The fewest draws that a stratum gets. One that would earn fewer is merged with others."""
    seed: str = "casemill"
    """The key of the requests' random numbers. Set a secret one if senders could pick ids to dodge draws."""
    first_frame_after: Duration = timedelta(minutes=1)
    """How much of a new installation's traffic its first, early frame holds. 0 waits for the window's end."""
    strata: dict[
        Annotated[str, StringConstraints(pattern=r"^[\w-]{1,40}$")],
        Annotated[tuple[ConditionText, ...], Field(min_length=1)],
    ] = Field({}, max_length=20)
    """Your own strata, each a name and conditions that must all hold: `refunds = ["tool=refund"]`.
    They come before the built-in ones, in order, and replace one of the same name."""

    @field_validator("strata")
    @classmethod
    def _names_are_free(cls, strata: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        if taken := strata.keys() & {CONTROL, OTHER_SIGNALS, GOOD_FEEDBACK}:
            raise ValueError(f"the name {min(taken)} is reserved")
        return strata

    @property
    def version(self) -> str:
        """Changes with any of these settings. Every frame and draw records it."""
        return derive_id("pol", self, list(self.strata))[:16]
