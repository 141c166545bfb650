"""The parts of a conversation that lists and sessions show."""

import re
from itertools import takewhile
from operator import eq

from casemill.lib.graders.calls import is_write, recorded_results
from casemill.lib.text.placeholders import PLACEHOLDER
from casemill.lib.text.question import questions
from casemill_contracts.chat import Conversation, Message, ToolCall

OPENING_CHARS = 140
_INSTRUCTIONS = ("system", "developer")
_LAST_WORD = re.compile(r"(?<=\s)[!-~\u00c0-\u024f]{1,40}\Z")


def latest_question(text: Conversation) -> str:
    """What a person would know it by."""
    return next(reversed(questions(text.user_turns)), "")


def first_words(text: str, most: int = OPENING_CHARS, *, tidy: bool = True) -> str:
    """It cuts no word or placeholder in two. `tidy` makes one line of it, and marks the cut."""
    if tidy:
        text = " ".join(text[: 20 * most].split())
    if len(text) <= most:
        return text
    end = next((each.start() for each in PLACEHOLDER.finditer(text, 0, most + 60) if each.end() > most), most)
    cut = text[: min(end, most)]
    if end >= most and not text[most].isspace():
        cut = _LAST_WORD.sub("", cut)
    return cut.rstrip() + "…" * tidy


def new_in(text: Conversation, before: Conversation | None, *, whole: bool) -> Conversation:
    """A turn without what it repeats of the one before. One that was tried again keeps its question."""
    start = 0 if whole else _repeated(text, before)
    kept = [
        (at, message)
        for at, message in enumerate(text.messages)
        if at >= start and (whole or message.role not in _INSTRUCTIONS)
    ]
    return Conversation(
        messages=tuple(message for _, message in kept),
        history_length=sum(at < text.history_length for at, _ in kept),
        error_message=text.error_message,
    )


def reads_in(text: Conversation) -> Conversation:
    """Only the request's own calls of tools that read, each followed by its result."""
    messages: list[Message] = []
    for at, call, result in recorded_results(text):
        if at >= text.history_length and result is not None and not is_write(call.name):
            asked = Message(role="assistant", tool_calls=(ToolCall(function=call),))
            messages += (asked, Message(role="tool", content=result))
    return Conversation(messages=tuple(messages))


def _repeated(text: Conversation, before: Conversation | None) -> int:
    """How many leading messages are history. A trace says so, but a record holds all as if it were new."""
    messages = text.messages
    ends = [
        at + 1 for at, message in enumerate(messages[: text.history_length]) if message.role == "assistant"
    ]
    if before:
        asked = max((at for at, message in enumerate(messages) if message.role == "user"), default=0)
        ours, theirs = (list(map(_gist, each)) for each in (messages[:asked], before.messages))
        ends.append(sum(1 for _ in takewhile(bool, map(eq, ours, theirs))))
        if before.answer_index is not None:  # an application may drop or sum up the oldest messages
            ends += (at + 1 for at, gist in enumerate(ours) if gist == theirs[before.answer_index])
    return max(ends, default=0)


def _gist(message: Message) -> tuple[str, str]:
    """A system prompt may differ from turn to turn, as when it tells the time."""
    words = "" if message.role in _INSTRUCTIONS else (message.content or "").strip()
    return message.role, words
