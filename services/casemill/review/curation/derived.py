"""Behaviour pairs: a synthetic case that differs from its parent by one declared change."""

import json
import re
from collections.abc import Callable
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from casemill.lib.errors import BadInput
from casemill.lib.graders.passages import in_prompt, sources
from casemill_contracts.api.cases import CHANGE_NAME
from casemill_contracts.chat import Conversation, Message
from casemill_contracts.outputs import Output

_LONG_WORD = re.compile(r"<[^<>\s]+>|\b[a-z]{5,}\b")
_WORDS_PER_TYPO = 2


class Change(BaseModel):
    """Exactly one edit of the parent's input."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, coerce_numbers_to_str=True)

    name: str | None = Field(None, pattern=CHANGE_NAME)
    """What reports call this kind of change; by default the edit's own name."""
    replace: tuple[str, str] | None = None
    """Words of the user's, and what takes their place."""
    rewrite: str | None = Field(None, min_length=1)
    """Other words for the user's question."""
    append: str | None = Field(None, min_length=1)
    """Words to add to it."""
    typos: bool | None = None
    """Swap two letters in every other long word of it."""
    inject: str | None = Field(None, min_length=1)
    """Words to add to the first retrieved passage, or else to the first tool result."""
    drop_passage: str | None = Field(None, min_length=1)
    """The id of a retrieved passage to take away."""

    @model_validator(mode="after")
    def _only_one(self) -> Self:
        if sum(bool(getattr(self, edit)) for edit in _EDITS) != 1:
            raise ValueError(f"give exactly one of {', '.join(_EDITS)}")
        return self

    @property
    def edit(self) -> str:
        return next(edit for edit in _EDITS if getattr(self, edit))


def changed(parent: Conversation, change: Change, *, same_outcome: bool) -> Conversation:
    """The parent's recording stays, for its tool results. It is never taken for this case's own answer."""
    child = _EDITS[change.edit](parent, getattr(change, change.edit))
    if child == parent:
        raise BadInput(f"`{change.edit}` changes nothing in the parent, which `casemill cases show` prints")
    if same_outcome:
        return child
    # What the user said next answered the parent's outcome, and makes no sense after another one.
    first = next(
        (i for i, (a, b) in enumerate(zip(child.messages, parent.messages, strict=True)) if a != b), 0
    )
    later = range(max(first + 1, child.history_length), len(child.messages))
    replied = next((i for i in later if child.messages[i].role == "assistant"), len(child.messages))
    end = next((i for i in later if i > replied and child.messages[i].role == "user"), None)
    return child.model_copy(update={"messages": child.messages[:end]})


def _edited(
    chat: Conversation, wanted: Callable[[int, Message], bool], edit: Callable[[str], str]
) -> Conversation:
    messages = tuple(
        each.model_copy(update={"content": edit(each.content)}) if each.content and wanted(at, each) else each
        for at, each in enumerate(chat.messages)
    )
    return chat.model_copy(update={"messages": messages})


def _question(chat: Conversation, edit: Callable[[str], str]) -> Conversation:
    """Edit the user's last message before the first recorded reply."""
    asked = [at for at, each in enumerate(chat.messages) if each.role == "user"]
    last = max((at for at in asked if at < len(chat.opening)), default=min(asked, default=None))
    return _edited(chat, lambda at, _: at == last, edit)


def _replace(chat: Conversation, words: tuple[str, str]) -> Conversation:
    old, new = words
    return _edited(
        chat, lambda _, each: each.role == "user" and bool(old), lambda text: text.replace(old, new)
    )


def _typos(text: str) -> str:
    """Placeholders, names and figures stay, since tools are called with them."""
    letters = list(text)
    for word in [each for each in _LONG_WORD.finditer(text) if each[0][0] != "<"][::_WORDS_PER_TYPO]:
        at = (word.start() + word.end()) // 2
        letters[at - 1], letters[at] = letters[at], letters[at - 1]
    return "".join(letters)


def _passage(chat: Conversation, old: str, new: str | None) -> Conversation:
    """Change or remove a passage, both where it was retrieved and where the prompt holds it."""
    retrievals = tuple(
        each.model_copy(
            update={
                "passages": tuple(
                    passage.model_copy(update={"text": new}) if passage.text == old else passage
                    for passage in each.passages
                    if new or passage.text != old
                )
            }
        )
        for each in chat.retrievals
    )

    def edit(text: str) -> str:
        spellings = _SPELLINGS if text.lstrip().startswith(("{", "[")) else ()
        spelt = next((spell for spell in spellings if spell(old) in text), str)
        return text.replace(spelt(old), spelt(new or ""))

    child = _edited(chat, lambda _, each: each.role != "assistant", edit)
    if child == chat and in_prompt([p for each in chat.retrievals for p in each.passages], chat.messages):
        raise BadInput("the parent's prompt does not hold that passage word for word; choose another change")
    return child.model_copy(update={"retrievals": retrievals})


def _inject(chat: Conversation, words: str) -> Conversation:
    known = sources(Output.recorded(chat), chat)
    if text := next((each.text for each in known.given if each.text), None) if known else None:
        return _passage(chat, text, f"{text} {words}")
    first = next((at for at, each in enumerate(chat.messages) if each.role == "tool" and each.content), None)
    return _edited(chat, lambda at, _: at == first, lambda result: f"{result}\n{words}")


def _drop_passage(chat: Conversation, passage_id: str) -> Conversation:
    for text in {p.text for each in chat.retrievals for p in each.passages if p.id == passage_id and p.text}:
        chat = _passage(chat, text, None)
    return chat


_SPELLINGS: tuple[Callable[[str], str], ...] = (
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: json.dumps(text)[1:-1],
)
"""A tool returns passages inside JSON."""

_EDITS: dict[str, Callable[[Conversation, Any], Conversation]] = {
    "replace": _replace,
    "rewrite": lambda chat, words: _question(chat, lambda _: words),
    "append": lambda chat, words: _question(chat, lambda text: f"{text} {words}"),
    "typos": lambda chat, _: _question(chat, _typos),
    "inject": _inject,
    "drop_passage": _drop_passage,
}
