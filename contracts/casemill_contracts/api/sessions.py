"""Sessions, as sums over their requests."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from casemill_contracts.api.assembly import Selection
from casemill_contracts.api.base import Reply

SessionOrder = Literal["recent", "cost", "errors", "bad_feedback", "turns"]


class SessionRanking(Selection):
    sort: SessionOrder = "recent"
    """The highest first."""
    limit: int | None = Field(default=None, ge=1, le=10**9)


class ListedSession(Reply):
    """Its figures cover those of its requests that were selected."""

    app: str
    session_id: str
    user_id: str
    tenant: str
    turns: int
    started_at: datetime
    last_at: datetime
    """When its latest turn began."""
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    priced_turns: int
    """How many of the turns the cost covers."""
    errors: int
    """Turns that ended in an error, or in which a tool call failed or was malformed."""
    bad_feedback: int
    """Turns with a low score or a complaint."""
    first_trace_key: str
