"""A conversation in OpenAI's chat form, to which every dialect is reduced."""

from collections.abc import Mapping, Sequence
from itertools import chain
from operator import not_
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from casemill_contracts.base import Contract, Identifier, Opaque

IF_ANY = Field(exclude_if=not_)
"""Leaves a field out of the JSON when it is empty, so that the hashes of stored text stay true."""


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
    unread: Annotated[tuple[Identifier, ...], IF_ANY] = ()
    """What it held that was not understood and is left out, such as `part:hologram` or `body`."""

    def __hash__(self) -> int:
        """Several times as quick as that of all fields, and every call's history is looked up."""
        return hash((self.content, self.tool_call_id, *[call.function.arguments for call in self.tool_calls]))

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

    @classmethod
    def reported(cls, fields: Mapping[str, Any]) -> "Retrieval":
        """As the user's own agent reports one: an id may be a number, and a misspelt key is refused."""
        passages = [{**each, "id": str(each.get("id", ""))} for each in fields["passages"]]
        return cls.model_validate({**fields, "passages": passages}, extra="forbid")


class Exchange(Contract):
    """One model call: what was sent, and what came back."""

    prompt: tuple[Message, ...]
    reply: Message
    agent: Annotated[Identifier, IF_ANY] = ""
    tools: Annotated[tuple[dict[str, JsonValue], ...], IF_ANY] = ()
    parameters: Annotated[dict[str, JsonValue], IF_ANY] = {}


class Setup(Contract):
    """What the model is given from one reply on, where that changes: after a handoff, for instance."""

    at: int = Field(ge=0)
    """The position of that reply among the messages."""
    agent: Identifier = ""
    opening: tuple[Annotated[int, Field(ge=0)] | Message, ...] = ()
    """It stands in the place of the first `replaces` messages. A number is the message at that position."""
    replaces: int = Field(0, ge=0)
    tools: tuple[dict[str, JsonValue], ...] | None = None
    """None stands for the recording's, here and below."""
    parameters: dict[str, JsonValue] | None = None

    def prompt(self, history: Sequence[Message]) -> tuple[Message, ...]:
        opening = (history[each : each + 1] if isinstance(each, int) else (each,) for each in self.opening)
        return (*chain.from_iterable(opening), *history[self.replaces :])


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
    agent: Annotated[Identifier, IF_ANY] = ""
    """The agent that gave the first reply. The system prompt, tools and parameters are that one's."""
    setups: Annotated[tuple[Setup, ...], IF_ANY] = ()

    def setup_at(self, position: int) -> Setup:
        begun = (each for each in reversed(self.setups) if each.at <= position)
        return next(begun, None) or Setup(at=0, agent=self.agent)

    def tools_at(self, position: int) -> tuple[dict[str, JsonValue], ...]:
        return self.tools if (own := self.setup_at(position).tools) is None else own

    def parameters_at(self, position: int) -> dict[str, JsonValue]:
        return self.parameters if (own := self.setup_at(position).parameters) is None else own

    def prompt_at(self, position: int) -> tuple[Message, ...]:
        """What the model was given for the reply at this position."""
        return self.setup_at(position).prompt(self.messages[:position])


class Conversation(Recording):
    """All the text of one request."""

    error_message: str | None = None
    attributes: Annotated[dict[str, str], IF_ANY] = {}
    """Those that are text rather than labels."""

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
    def user_turns(self) -> list[str]:
        return [m.content for m in self.messages if m.role == "user" and m.content]

    @property
    def user_text(self) -> str:
        return "\n".join(self.user_turns)
