"""The sampling policy."""

from typing import Annotated, Any

from pydantic import ValidatorFunctionWrapHandler, field_validator

from casemill.lib.ids import derive_id
from casemill.platform.settings.section import Section
from casemill_contracts.base import After
from casemill_contracts.conditions import split_conditions
from casemill_contracts.sampling_policy import SamplingPolicy

CONTROL = "control"
OTHER_SIGNALS = "other_signals"
GOOD_FEEDBACK = "good_feedback"
LOW_RATING = "low_rating"


class SamplingSettings(SamplingPolicy, Section):
    seed: Annotated[str, After("floor")] = "casemill"
    """The seed for sampling. Set a secret one if senders could choose request ids to avoid being sampled."""

    @field_validator("strata", mode="wrap")
    @classmethod
    def _one_by_one(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """Here and not in the policy, so that what a frame recorded keeps its meaning."""
        return validate({name: split_conditions(texts) for name, texts in validate(given).items()})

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
