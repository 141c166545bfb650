"""Feedback as it is shown beside a request's text."""

from datetime import datetime

from casemill_contracts.api.base import Reply


class GivenFeedback(Reply):
    type: str
    value: float | None = None
    """From 0 to 1. Null if there is only a category or a comment."""
    category: str = ""
    comment: str | None = None
    """After the deep pass. Null if there was none, or if it has expired or cannot be shown."""
    source: str
    given_at: datetime
    of_session: bool = False
    """It was given about the request's session."""
