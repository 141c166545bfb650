"""Feedback as applications send it, and as ingest hands it on."""

from pydantic import AwareDatetime, Field

from casemill_contracts.base import Contract, Identifier
from casemill_contracts.native import Name, NativeRecord, Share


class NativeFeedback(NativeRecord):
    """One signal about a request. It may arrive before the request does."""

    request_id: Name
    """The request's id, its trace id, or the id of one of its model responses."""
    app: Name | None = None
    """Without it, the feedback belongs to that id in any application."""
    type: Name
    """Such as rating, retry, edit, handoff, task_success, complaint, safety_block or judge."""
    value: Share
    """For a rating or a score 1 is good. For the others, 1 says that it happened."""
    timestamp: AwareDatetime | None = None
    """When it was given. Without it, a record that is the same as an earlier one is taken for a retry."""
    source: Name = "user"
    confidence: Share = 1.0


class Feedback(Contract):
    """A signal about a request. It is not a label."""

    target: Identifier
    """The request's id, its trace id, or the id of one of its model responses."""
    app: Identifier | None = None
    type: Identifier
    value: float = Field(ge=0, le=1)
    source: Identifier = "user"
    confidence: float = Field(default=1.0, ge=0, le=1)
    timestamp: AwareDatetime | None = None
    tenants: tuple[Identifier, ...] = ()
    """Set by ingest if the sender is limited to tenants. It then counts only for their requests."""
