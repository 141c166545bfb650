"""What an engine answered to one call."""

from casemill_contracts.base import Contract
from casemill_contracts.chat import Message


class Completion(Contract):
    reply: Message
    truncated: bool = False
    model: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    latency_ms: float = 0
    first_token_ms: float | None = None
    dropped: tuple[str, ...] = ()
    """Parameters that the engine had refused."""
    leaks: tuple[str, ...] = ()
