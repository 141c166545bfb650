"""A release policy: constraints that must each hold, never a weighted score."""

from difflib import get_close_matches
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from casemill_contracts.base import FROM_SERVER, IF_GIVEN, Contract
from casemill_contracts.docstrings import describe_fields


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a number")
    if isinstance(value, str) and value.strip().endswith("%"):
        return round(float(value.strip()[:-1]) / 100, 12)
    return value


def _share(value: Any) -> Any:
    value = _number(value)
    if isinstance(value, int | float) and value > 1:
        raise ValueError("give a share from 0 to 1, such as 0.95, or a percentage, such as 95%")
    return value


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_share)]
Count = Annotated[int, Field(ge=0, le=10**9), BeforeValidator(_number)]
Limit = Annotated[float, Field(gt=0), BeforeValidator(_number)]

Ungraded = Literal["skipped", "invalid", "timeout", "infra_failed", "model_failed", "evaluator_failed"]
"""The states of a result that has no outcome of its own."""

KNOWN_BUGS = "known-bugs"
NAMED_POLICIES: dict[str, dict[str, Any]] = {
    "default": {},
    KNOWN_BUGS: {"margin": None, "max_failed": 0, "min_coverage": 1},
}
"""A name stands for these keys wherever a policy is given."""


CanarySignal = Literal[
    "pass_rate",
    "task_success",
    "rating",
    "error",
    "refusal",
    "tool_failure",
    "handoff",
    "latency_ms",
    "p50_latency_ms",
    "p95_latency_ms",
    "tokens",
    "request_cost",
    "cost",
]
CANARY_AMOUNTS = ("latency_ms", "p50_latency_ms", "p95_latency_ms", "tokens", "request_cost", "cost")
"""Their margins are shares of production's value. Those of the other signals are differences of rates."""
TrafficShare = Annotated[float, Field(gt=0, lt=1), BeforeValidator(_share)]


class CanaryPolicy(Contract):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, json_schema_extra=describe_fields)

    margins: dict[CanarySignal, Limit | None] = {}
    """How much worse than production's a signal may be, in place of its default. Null leaves it unjudged."""
    alpha: Annotated[Share, Field(ge=1e-6, le=0.5)] = 0.05
    """The chance of ever rolling back an equal canary, and of ever promoting one that is worse by a margin."""
    min_sessions: Count = 200
    """The fewest sessions of each version on which a canary is promoted."""
    share: TrafficShare | None = None
    """The share of sessions that the canary is meant to get, if that is fixed."""
    max_mixed: Share = 0.05
    """The share of the canary's sessions that may also have seen production."""

    @model_validator(mode="after")
    def _margins_fit(self) -> "CanaryPolicy":
        for name, margin in self.margins.items():
            if margin and margin >= (10 if name in CANARY_AMOUNTS else 1):
                raise ValueError(f"the margin of {name} is too large; give a share, such as 0.02 or 2%")
        return self


class Policy(Contract):
    # People type these, and a misspelt key must not switch a rule off unnoticed.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, json_schema_extra=describe_fields)

    margin: Share | None = 0.05
    """How far below the baseline's pass rate the candidate's may be. Null needs no baseline, and calls none."""
    alpha: Annotated[Share, Field(ge=1e-6, le=0.5)] = 0.05
    """Intervals are two-sided at 1 - alpha, so a candidate at the margin passes alpha/2 of the time."""
    interval: Annotated[Literal["tango", "exact"], BeforeValidator(_lower)] = "tango"
    """Tango's score interval, or the more conservative one from Clopper-Pearson bounds."""
    looks: Annotated[Count, Field(ge=1, le=100)] = 1
    """How many times this candidate may be judged as cases are added. The looks share alpha equally."""
    max_critical: Count = 0
    """The most cases on which the candidate may fail critically."""
    max_failed: Annotated[Count | None, IF_GIVEN] = None
    """The most cases, synthetic ones too, that the candidate may fail in any attempt."""
    min_coverage: Share = 0.95
    """The share of cases that must have a graded result on both sides."""
    min_pass_rate: Share | None = None
    """A floor for the candidate's observed pass rate."""
    min_slice_pass_rate: Share | None = None
    """A floor for its observed pass rate in every slice."""
    slice_floors: dict[str, Share] = {}
    """Floors for named slices, in place of `min_slice_pass_rate`."""
    min_slice_cases: Count = 1
    """A slice with fewer groups of cases than this is inconclusive."""
    min_synthetic_pass_rate: Share | None = None
    """A floor for its observed pass rate on the synthetic cases of every kind of change."""
    max_p95_latency_ms: Limit | None = None
    """A ceiling for the candidate's 95th percentile of latency."""
    max_cost_per_correct: Limit | None = None
    """A ceiling for the candidate's cost, divided by its passed results."""
    max_handoff_rate: Share | None = None
    """A ceiling for the share of the candidate's results that hand off to a person."""
    high_risk_repeats: Annotated[Count, Field(ge=1, le=100)] = 1
    """How many attempts a high-risk case needs. It passes only if all of them do."""
    count_as_failed: tuple[Annotated[Ungraded, BeforeValidator(_lower)], ...] = ("model_failed",)
    """States of the candidate that enter the denominator as failures. The others lower coverage."""
    hold_on_page: bool = False
    """Whether an open drift page makes the verdict inconclusive."""
    blind: bool = False
    """Whether reports hide what the two configurations are until someone signs off."""
    # Left out while it is the default, so that a policy without it keeps its hash.
    canary: CanaryPolicy = Field(default=CanaryPolicy(), exclude_if=lambda given: given == CanaryPolicy())
    """What a canary of the candidate is judged by."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, str):
            if given not in NAMED_POLICIES:
                raise ValueError(f"give a policy's keys, or one of the names {', '.join(NAMED_POLICIES)}")
            return NAMED_POLICIES[given]
        for key in given if isinstance(given, dict) and info.context != FROM_SERVER else ():
            if key not in cls.model_fields:
                near = get_close_matches(str(key).lower(), cls.model_fields, n=1)
                hint = f"did you mean {near[0]}?" if near else f"its keys are {', '.join(cls.model_fields)}"
                raise ValueError(f"a policy has no key {str(key)[:60]!r}; {hint}")
        return given

    @property
    def has_slice_floors(self) -> bool:
        return bool(self.slice_floors) or self.min_slice_pass_rate is not None

    @property
    def has_floor(self) -> bool:
        """Whether some rule says how good the candidate must be in itself, whatever a baseline does."""
        return self.has_slice_floors or {self.min_pass_rate, self.max_failed} != {None}

    @property
    def alpha_per_look(self) -> float:
        return self.alpha / self.looks
