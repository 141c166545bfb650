"""What can be done with one request, or with all that a selection matches."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from casemill_contracts.api.assembly import Selection
from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.api.leases import Leak

MAX_AT_ONCE = 500

Action = Literal["queue", "case", "flag"]
Result = Literal["done", "already", "withdrawn", "no_text", "running"]
"""The last three say why nothing was done."""

WHY_NOT: dict[str, str] = {
    "withdrawn": "withdrawn for personal data",
    "no_text": "without text, which has expired or was never sent",
    "running": "still running",
}


class RequestAction(Arguments):
    action: Action
    """Queue for labeling, make cases, or report personal data, which withdraws whole sessions for good."""
    selection: Selection | None = None
    trace_keys: tuple[Annotated[str, StringConstraints(max_length=64)], ...] = Field(
        (), max_length=MAX_AT_ONCE
    )
    """Instead of a selection: exactly the requests that a dry run named."""
    kind: Leak = "other"
    """For a flag, what was seen."""
    dry_run: bool = False

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.selection is None) != bool(self.trace_keys):
            raise ValueError("give either a selection or trace keys")
        return self


class ActedOn(Reply):
    trace_key: str
    app: str
    request_id: str
    sample_id: str
    result: Result
    """In a dry run, `done` is what would be done."""
    case_id: str = ""


class ActionOutcome(Reply):
    requests: list[ActedOn]
    others: int = 0
    """For a flag, how many more requests their sessions have, which are withdrawn with them."""
