"""Who is told of alerts, and how that goes."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.api.drift import Severity

ReceiverKind = Literal["alertmanager", "webhook", "message"]


class ListedReceiver(Reply):
    """A receiver, without its address."""

    receiver: str
    kind: ReceiverKind
    min_severity: Severity
    apps: tuple[str, ...]
    """Empty is all of them."""
    imports: bool
    last_sent_at: datetime | None
    waiting: int
    """News that it has not accepted yet."""
    waiting_since: datetime | None
    problem: str
    """Why the last attempt failed. Empty if it did not."""


class AlertDelivery(Reply):
    """One piece of news about an alert, for one receiver."""

    receiver: str
    news: str
    """A state of the alert, `muted`, or `headline`."""
    outcome: Literal["sent", "waiting", "overtaken"]
    """It is `overtaken` if later news was sent in its place."""
    at: datetime
    """When it was sent or overtaken, or since when it waits."""
    problem: str = ""


class TrialAlert(Arguments):
    severity: Severity = "page"
    app: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """Without one, it is an alert in every application."""
    receiver: str | None = None
    """Leave the others out."""


class TrialDelivery(Reply):
    """What became of a test alert at one receiver."""

    receiver: str
    kind: ReceiverKind
    outcome: Literal["sent", "failed", "not_routed"]
    detail: str


class TrialResult(Reply):
    deliveries: tuple[TrialDelivery, ...]
