"""The parts of a conversation that lists and sessions show."""

import re
from itertools import takewhile

from casemill.lib.text.placeholders import PLACEHOLDER
from casemill_contracts.chat import Conversation

OPENING_CHARS = 140
_LAST_WORD = re.compile(r"(?<=\s)[!-~\u00c0-\u024f]{1,40}\Z")


def latest_question(text: Conversation) -> str:
    asked = (m.content for m in reversed(text.messages) if m.role == "user" and m.content)
    return next(asked, "").strip()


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
    """A turn without the history that it repeats. One that was tried again keeps its question."""
    history, start = text.messages[: text.history_length], 0
    if not whole:
        start = max((at + 1 for at, message in enumerate(history) if message.role == "assistant"), default=0)
        pairs = zip(history[:-1], before.messages if before else (), strict=False)
        start = max(start, sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs)))
    given = [message for message in history[start:] if whole or message.role not in ("system", "developer")]
    return Conversation(
        messages=(*given, *text.messages[text.history_length :]),
        history_length=len(given),
        error_message=text.error_message,
    )
