"""How the first rows of files would be read."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from casemill_contracts.api.assembly import RequestFacts
from casemill_contracts.api.base import Arguments, OpenAiMessage, Reply
from casemill_contracts.api.ingest import DateOrder, IngestReceipt


class DryRunOptions(Arguments):
    app: str | None = Field(None, max_length=512)
    """The application, for records that name none."""
    dates: list[DateOrder | Literal[""]] = []
    """For each file in turn. An empty one says nothing."""
    show: int = Field(3, ge=1, le=50)
    """How many requests, and how many feedback records, to show."""


class PreviewedRequest(RequestFacts):
    dated: bool
    """If not, `started_at` is the time of the import."""
    messages: tuple[OpenAiMessage, ...]
    """After the deep pass."""


class PreviewedFeedback(Reply):
    target: str
    type: str
    value: float | None
    category: str
    comment: str | None = None
    """After the deep pass."""
    given_at: datetime | None


class DryRun(Reply):
    receipts: list[IngestReceipt]
    """For each file in turn."""
    request_count: int
    feedback_count: int
    unreplayable: dict[str, int]
    """Requests, by reason."""
    unread: dict[str, int]
    """Traces with something that was not understood, by cause."""
    requests: list[PreviewedRequest]
    feedback: list[PreviewedFeedback]
    """These two are the first few."""
