"""What a configuration produced for a case, and what a grader said of it."""

from typing import Annotated

from casemill_contracts.base import Contract
from casemill_contracts.chat import IF_ANY, Conversation, FunctionCall, Message, Retrieval
from casemill_contracts.stubs import Supplied


class Output(Contract):
    """What one configuration produced for one case."""

    messages: tuple[Message, ...]
    """Its replies, with the recorded tool results and user turns that were put between them."""
    side_replies: tuple[Message, ...] = ()
    """Its replies to the recording's side exchanges."""
    stepwise: bool = False
    """Whether each reply answers the recorded history, and not its own."""
    truncated: bool = False
    divergence: FunctionCall | None = None
    """The call for which there was no result, and at which it was stopped."""
    supplied: Annotated[tuple[Supplied, ...], IF_ANY] = ()
    """The tool results that came from a stub or the session. All others are the recording's."""
    leaks: tuple[str, ...] = ()
    """The types of personal data that it gave out without having been shown them."""
    retrievals: tuple[Retrieval, ...] | None = None
    """What an agent says that it retrieved. None stands for the recording's."""

    @classmethod
    def recorded(cls, conversation: Conversation) -> "Output":
        """What production did."""
        sides = tuple(exchange.reply for exchange in conversation.side_exchanges)
        return cls(
            messages=conversation.messages[len(conversation.opening) :], side_replies=sides, stepwise=True
        )

    @property
    def replies(self) -> list[Message]:
        return [message for message in self.messages if message.role == "assistant"]

    @property
    def calls(self) -> list[FunctionCall]:
        return [call.function for reply in (*self.replies, *self.side_replies) for call in reply.tool_calls]

    @property
    def texts(self) -> list[str]:
        return [reply.content for reply in self.replies if reply.content and reply.content.strip()]

    @property
    def answer(self) -> str:
        """The last thing that it said."""
        return next(reversed(self.texts), "")


class Grade(Contract):
    grader: str
    check: str
    """What was asked, in words."""
    passed: bool | None
    """None if nobody could tell."""
    note: str = ""
    judge: str = ""
    """The id of the judge's version, if a model gave the grade."""
    judge_model: str = ""
    """The model that answered for the judge, as its engine reports it."""
    evidence: str = ""
    """The words that the judge points to."""
    invalid: bool = False
    """The judge gave no usable reply, which is not the same as saying that it cannot tell."""
    measures: dict[str, float] = {}
    """Shares that reports average, such as retrieval recall."""
    happened: Annotated[str, IF_ANY] = ""
    """What the output did instead, if it failed."""

    @property
    def problem(self) -> str:
        """Why it did not pass, for people to read."""
        if self.happened:
            return self.happened
        opening = "Could not check" if self.passed is None else "Not met"
        return f"{opening}: {self.check}" + f" ({self.note})" * bool(self.note)
