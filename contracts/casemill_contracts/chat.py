"""A conversation in OpenAI's chat form, to which every dialect is reduced."""

from typing import Any, Literal

from pydantic import Field, JsonValue

from casemill_contracts.base import Contract, Identifier, Opaque


class FunctionCall(Contract):
    name: Identifier
    arguments: str = "{}"


class ToolCall(Contract):
    id: Identifier = ""
    type: Literal["function"] = "function"
    function: FunctionCall


class Media(Contract):
    """What is kept of an image, a sound or a file: never its bytes or its address."""

    type: Identifier
    sha256: Opaque


class Message(Contract):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | None = None
    name: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: Identifier | None = None
    media: tuple[Media, ...] = ()

    def to_openai(self) -> dict[str, Any]:
        message = self.model_dump(mode="json", include={"role", "content"})
        extras = self.model_dump(mode="json", include={"name", "tool_calls", "tool_call_id"})
        return message | {field: value for field, value in extras.items() if value}


class Passage(Contract):
    id: Identifier = ""
    text: str = ""
    score: float | None = None


class Retrieval(Contract):
    query: str = ""
    index_version: Identifier = ""
    passages: tuple[Passage, ...] = ()


class Exchange(Contract):
    """One model call: what was sent, and what came back."""

    prompt: tuple[Message, ...]
    reply: Message


class Recording(Contract):
    """What a request's model was given, and what it said."""

    messages: tuple[Message, ...] = ()
    history_length: int = 0
    """How many leading messages were given to the request rather than produced during it."""
    side_exchanges: tuple[Exchange, ...] = ()
    """Model calls outside the main thread, such as a router's or a sub-agent's."""
    tools: tuple[dict[str, JsonValue], ...] = ()
    parameters: dict[str, JsonValue] = {}
    retrievals: tuple[Retrieval, ...] = ()


class Conversation(Recording):
    """All the text of one request."""

    error_message: str | None = None
    attributes: dict[str, str] = Field({}, exclude_if=lambda attributes: not attributes)
    """Those that are text rather than labels. Left out when empty, so that earlier hashes stay true."""

    @property
    def answer_index(self) -> int | None:
        """Where the answer is: the last assistant message that this request produced."""
        produced = range(self.history_length, len(self.messages))
        return next((i for i in reversed(produced) if self.messages[i].role == "assistant"), None)

    @property
    def opening(self) -> tuple[Message, ...]:
        """What the model was given before this request's first reply."""
        produced = range(self.history_length, len(self.messages))
        return self.messages[: next((i for i in produced if self.messages[i].role == "assistant"), None)]

    @property
    def user_text(self) -> str:
        return "\n".join(m.content for m in self.messages if m.role == "user" and m.content)
