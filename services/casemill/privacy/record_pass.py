"""One pass through a contract, in which each text is read in the light of those before it."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Generic, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_json

from casemill.privacy.editor import Editor, Edits
from casemill.privacy.memo import Memo
from casemill.privacy.spans import USERNAME
from casemill.privacy.spreading import Spreader, traces_in
from casemill.privacy.walk import M, marked, rewritten
from casemill_contracts.base import Mark
from casemill_contracts.chat import Message

_SPECIFIC_ID = re.compile(r"(?=.*[\d_.@]).{6,}")
_QUESTION_LENGTH, _LONGEST_ANSWER = 1000, 600
_ASKS = ("?", "？", "please", "请")


class _Result(NamedTuple):
    """What a message became."""

    message: Message
    question: str
    found: list[str]
    traces: set[str]


Done = dict[tuple[object, ...], tuple[_Result, Message]]
"""By a raw message's identity and its surroundings. It holds that message, so that no other gets the identity."""


def no_messages() -> Memo[_Result]:
    """For the history that an agent's next call, in a later batch, sends again. A unit is some 250 bytes."""

    def size(result: _Result) -> int:
        message = result.message
        texts = (result.question, message.content or "", *(c.function.arguments for c in message.tool_calls))
        return 6 + sum(map(len, texts)) // 250 + 4 * len(message.tool_calls) + len(result.traces)

    return Memo(size)


class RecordPass(Generic[M]):
    def __init__(
        self, editor: Editor, identifier: Callable[[str], str], model: M, deep: bool, removed: Iterable[str]
    ) -> None:
        self._editor, self._identifier, self._model, self._deep = editor, identifier, model, deep
        self._ids = tuple(filter(_SPECIFIC_ID.fullmatch, marked(model, Mark.PSEUDONYM)))
        self._id_traces = [trace for value in self._ids for trace in editor.stand_in(USERNAME, value)[1]]
        self._question = ""
        """What the text before asks, if anything."""
        self.found: list[str] = []
        """The type of each value that was removed."""
        self.traces = {*removed, *self._id_traces}

    def run(self, messages: Memo[_Result], done: Done | None) -> M:
        visit = None if done is None else partial(self._visit, messages, done)
        model = rewritten(self._model, self._rewrite, visit)
        if not (self._deep and self.traces):
            return model
        return rewritten(model, partial(self._spread, Spreader(self._editor.tracer, self.traces)))

    def _rewrite(self, text: str, mark: Mark | None) -> str:
        editor = self._editor
        if mark is not None:
            return self._identifier(text) if mark is Mark.IDENTIFIER else editor.tracer.key.pseudonym(text)
        text = self._apply(editor.edits(text, self._deep), text)
        if self._question and len(text) <= _LONGEST_ANSWER:
            text = self._apply(editor.in_answer(self._question, text), text)
        if self._ids and any(map(text.__contains__, self._ids)):
            text = editor.again(text, Spreader(editor.tracer, self._id_traces).spans).apply(text)
        if self._deep:
            self.traces.update(traces_in(text))
        self._question = _question_in(text)
        return text

    def _apply(self, edits: Edits, text: str) -> str:
        if edits.spans:
            self.found += [span.type for span in edits.spans]
            self.traces.update(edits.traces)
        return edits.apply(text)

    def _visit(self, messages: Memo[_Result], done: Done, part: BaseModel) -> BaseModel:
        if type(part) is not Message:
            return rewritten(part, self._rewrite, partial(self._visit, messages, done))
        if (known := done.get(key := (id(part), self._question, self._ids))) is None:
            spelt = part.__pydantic_serializer__.to_json(part) + to_json((*key[1:], self._deep))
            known = done[key] = messages.get(spelt) or messages.put(spelt, self._alone(part)), part
        message, self._question, found, traces = known[0]
        if found:
            self.found += found
            self.traces |= traces
        return message

    def _alone(self, message: Message) -> _Result:
        whole = self.found, self.traces
        self.found, self.traces = [], set()
        result = _Result(rewritten(message, self._rewrite), self._question, self.found, self.traces)
        self.found, self.traces = whole
        return result

    def _spread(self, spreader: Spreader, text: str, mark: Mark | None) -> str:
        return text if mark else spreader.unify(self._editor.again(text, spreader.spans).apply(text))


def _question_in(text: str) -> str:
    """The end of a text, in lower case, if it asks for anything."""
    end = text[-_QUESTION_LENGTH:].lower()
    return end if any(map(end.__contains__, _ASKS)) else ""
