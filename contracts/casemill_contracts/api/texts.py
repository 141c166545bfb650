"""A request's text, as people may read it."""

from typing import Literal

from casemill_contracts.api.base import Reply
from casemill_contracts.api.feedback import GivenFeedback
from casemill_contracts.chat import Conversation

TextState = Literal["ready", "withdrawn", "flagged", "expired", "withheld"]

WHY_NO_TEXT: dict[str, str] = {
    "withdrawn": "Personal data was reported in it or in its session, so its text is no longer shown.",
    "flagged": "It holds words that were flagged as personal data, and is hidden until a curator has decided on them.",
    "expired": "Its text has expired. Text is kept for a week, and for longer only if it becomes a sample.",
    "withheld": "Redaction failed on its text, so that is not shown. The server's log says where.",
}


class RequestText(Reply):
    request_id: str
    sample_id: str
    state: TextState
    """`withheld` if the deep pass failed on it."""
    conversation: Conversation | None = None
    """After the deep pass. If a step was asked for, that step's input and output, where they are known."""
    feedback: list[GivenFeedback] = []
