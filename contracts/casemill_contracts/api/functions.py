"""How the caller's own function plays a case of a run."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from casemill_contracts.api.base import Arguments, OpenAiMessage, Reply
from casemill_contracts.api.replay import RunResult
from casemill_contracts.chat import FunctionCall, Retrieval


class Called(Arguments):
    type: Literal["call"] = "call"
    call: FunctionCall


class Retrieved(Arguments):
    type: Literal["retrieval"] = "retrieval"
    retrieval: Retrieval


class Answered(Arguments):
    """It ends the turn."""

    type: Literal["answer"] = "answer"
    text: str


class Crashed(Arguments):
    type: Literal["error"] = "error"
    error: str
    outage: bool = False
    """Something that it calls was out of reach, which says nothing about its answer."""


Action = Called | Retrieved | Answered | Crashed


class Actions(Arguments):
    """All that the function has done so far in one attempt at a case. The server keeps none of it until the end."""

    case_id: str
    attempt: int = Field(1, ge=1)
    actions: list[Annotated[Action, Field(discriminator="type")]] = Field([], max_length=5000)
    latency_ms: float | None = Field(None, ge=0, allow_inf_nan=False)
    """The time that it has taken, without these calls to Casemill."""


class TurnInput(Reply):
    messages: list[OpenAiMessage]
    tools: list[dict[str, JsonValue]]
    retrievals: list[Retrieval]


class ToolReply(Reply):
    text: str
    error: bool


class Reaction(Reply):
    """What follows the last action: a turn to answer, a tool's result, or the end of the attempt."""

    attempts: int
    """How many attempts the policy asks for at this case."""
    turn: TurnInput | None = None
    tool: ToolReply | None = None
    result: RunResult | None = None
