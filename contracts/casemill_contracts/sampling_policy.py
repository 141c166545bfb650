"""How a window's budget is spent. The settings state it, and each frame records it."""

from datetime import timedelta
from typing import Annotated

from pydantic import ConfigDict, Field, StringConstraints

from casemill_contracts.base import Contract
from casemill_contracts.conditions import StratumCondition
from casemill_contracts.docstrings import describe_fields
from casemill_contracts.duration import Duration, between


class SamplingPolicy(Contract):
    model_config = ConfigDict(json_schema_extra=describe_fields)

    window: Annotated[Duration, between("1s", "5d")] = timedelta(days=1)
    """The period that each `budget` covers. At most 5 days, because unsampled text is kept for 7."""
    budget: int = Field(200, ge=2, le=100_000)
    """How many requests are sampled from a window with the usual traffic."""
    floor: int = Field(10, ge=1)
    """The fewest samples from a stratum (a group of similar requests). One that would get fewer is merged."""
    follow_traffic: bool = True
    """Whether quiet windows sample less than the budget, and leave the rest to busy ones."""
    learn_risk: bool = True
    """Split strata by a risk of failure that is learned from earlier labels. Your own strata are never split by it."""
    first_frame_after: Duration = timedelta(minutes=1)
    """How soon a new installation draws its first samples. With 0, it waits for the first window to end."""
    strata: dict[
        Annotated[str, StringConstraints(pattern=r"^[\w-]{1,40}$")],
        Annotated[tuple[StratumCondition, ...], Field(min_length=1)],
    ] = Field({}, max_length=20)
    """Your own strata, each a name and conditions that must all hold: `refunds = ["tool=refund"]`.
    They come before the built-in ones, in order, and replace one of the same name."""
