"""What an engine answered to one call."""

from typing import Any, Literal

from pydantic import Field

from casemill_contracts.base import Contract
from casemill_contracts.chat import Message


class Thinking(Contract):
    """What an engine wants back with its own reply, when the conversation goes on. Nobody else sees it."""

    field: Literal["reasoning_content", "reasoning"] = "reasoning_content"
    text: str = ""
    signatures: tuple[str, ...] = ()
    """Gemini's, one for each tool call. They are encrypted."""
    details: tuple[dict[str, Any], ...] = Field((), exclude=True)
    """OpenRouter's blocks. They are signed, so they cannot be redacted, and so they are never stored."""

    def put_back(self, message: dict[str, Any]) -> None:
        """Into the reply in OpenAI's form."""
        if self.details:
            message["reasoning_details"] = self.details
        elif self.text:
            message[self.field] = self.text
        for call, signature in zip(message.get("tool_calls", ()), self.signatures, strict=False):
            if signature:
                call["extra_content"] = {"google": {"thought_signature": signature}}


class Completion(Contract):
    reply: Message
    thinking: Thinking = Thinking()
    truncated: bool = False
    model: str = ""
    agent: str = ""
    """The recorded agent in whose place it answered."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    latency_ms: float = 0
    first_token_ms: float | None = None
    changed: tuple[str, ...] = ()
    """What the engine would not take as it was."""
    leaks: tuple[str, ...] = ()
