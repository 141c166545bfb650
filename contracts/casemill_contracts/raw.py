"""Records as ingest hands them to redaction: the only events that carry text."""

import hashlib
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from casemill_contracts.base import IF_GIVEN, Contract, Event, Identifier, Opaque, Origin, Pseudonym
from casemill_contracts.chat import Conversation
from casemill_contracts.feedback import Feedback

MAX_FRAGMENTS = 10_000
"""How many spans and log records of one trace are read."""

Dialect = Literal[
    "native", "genai", "openinference", "openllmetry", "vercel", "pydantic_ai", "langfuse", "langsmith"
]


class Fragment(Contract):
    """What one span, log record or file row says about a request, whatever its dialect."""

    kind: Literal["request", "model_call", "message", "tool_call", "retrieval", "agent", "trace", "span"]
    """A `request` is a whole native record. A `message` is one log record of a model call's text.
    A `trace` is another tool's summary of a request, which stands in for model calls that never come."""
    dialect: Dialect = "native"
    app: Identifier
    request_id: Identifier | None = None
    trace_id: Opaque = ""
    span_id: Opaque = ""
    parent_span_id: Opaque = ""
    position: tuple[int, ...] = ()
    """Orders the `message` fragments of one model call."""
    started_at: AwareDatetime | None = None
    session_id: Pseudonym | None = None
    user_id: Pseudonym | None = None
    tenant: Identifier | None = None
    model: Identifier | None = None
    prompt_version: Identifier | None = None
    response_id: Identifier | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    latency_ms: float | None = None
    first_token_ms: float | None = None
    finish_reason: Identifier | None = None
    error: Identifier | None = None
    """A kind of error. Its message is part of the conversation."""
    missing: Literal["truncated", "remote_history", "withheld"] | None = None
    """Why some of the text that the model saw is not here."""
    conversation: Conversation = Conversation()
    """A tool call's has two messages: the call and its result."""
    attributes: dict[str, str] = {}
    name: Annotated[Identifier | None, IF_GIVEN] = None
    """The span's, for an agent, a retrieval or the outermost span."""
    agent: Annotated[Identifier | None, IF_GIVEN] = None
    library: Annotated[Identifier | None, IF_GIVEN] = None
    """What traced a model call. Two libraries may trace the same one."""
    provider: Annotated[Identifier | None, IF_GIVEN] = None
    previous_response_id: Annotated[Identifier | None, IF_GIVEN] = None
    cache_write_tokens: Annotated[int | None, IF_GIVEN] = None
    reasoning_tokens: Annotated[int | None, IF_GIVEN] = None
    hour_cache_write_tokens: Annotated[int | None, IF_GIVEN] = None
    """Those of the written tokens that are kept for an hour, which costs more."""
    service_tier: Annotated[Identifier | None, IF_GIVEN] = None
    cost_usd: Annotated[float | None, IF_GIVEN] = None
    """The sender's own figure."""
    unread: Annotated[Identifier | None, IF_GIVEN] = None
    """What looks like a model's text here and was not understood, such as `attribute:acme.prompt`."""


class RawEvent(Event):
    """Unredacted. It lives in memory and on the raw topic, and only redaction consumes it."""

    origin: Origin
    arrived_at: AwareDatetime


class RawFragment(RawEvent):
    type: Literal["raw_fragment"] = "raw_fragment"
    trace: str = Field(repr=False)
    """The same for all fragments of a request: the trace id, or the application and request id."""
    fragment: Fragment = Field(repr=False)

    def partition_key(self) -> str:
        return hashlib.sha256(self.trace.encode()).hexdigest()[:16]


class RawFeedback(RawEvent):
    type: Literal["raw_feedback"] = "raw_feedback"
    feedback: Feedback = Field(repr=False)
    carried: bool = False
    """It came inside its request's record."""

    def partition_key(self) -> str:
        return hashlib.sha256(self.feedback.target.encode()).hexdigest()[:16]
