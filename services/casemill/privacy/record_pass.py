"""One pass through a contract, in which each text is read in the light of those before it."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Generic, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_json

from casemill.privacy.editor import Editor, Edits
from casemill.privacy.memo import Memo
from casemill.privacy.spans import USERNAME
from casemill.privacy.spreading import Spreader, traces_in
from casemill.privacy.walk import M, marked, rewritten, rewritten_mapping
from casemill_contracts.base import Mark
from casemill_contracts.chat import Message

_SPECIFIC_ID = re.compile(r"(?=.*[\d_.@]).{6,}")
_QUESTION_LENGTH, _LONGEST_ANSWER = 1000, 600
_ASKS = ("?", "？", "please", "请")


class _Result(NamedTuple):
    """What a message or a mapping, such as a tool's definition, became."""

    part: Any
    question: str
    found: list[str]
    traces: set[str]


Done = dict[tuple[object, ...], tuple[_Result, object]]
"""By the raw one's identity and its surroundings. It holds that, so that no other gets the identity."""


def no_parts() -> Memo[_Result]:
    """For the history and tools that an agent's next call, in a later batch, sends again. A unit is some 250 bytes."""
    return Memo(lambda r: 6 + (len(to_json(r.part)) + len(r.question)) // 250 + len(r.traces))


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

    def run(self, parts: Memo[_Result], done: Done | None) -> M:
        visit = None if done is None else partial(self._visit, parts, done)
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

    def _visit(self, parts: Memo[_Result], done: Done, part: BaseModel | dict[str, Any]) -> Any:
        if not (isinstance(part, dict) or type(part) is Message):
            return rewritten(part, self._rewrite, partial(self._visit, parts, done))
        if (known := done.get(key := (id(part), self._question, self._ids))) is None:
            own = (
                to_json(part) if isinstance(part, dict) else b"m" + part.__pydantic_serializer__.to_json(part)
            )
            spelt = own + to_json((*key[1:], self._deep))
            known = done[key] = parts.get(spelt) or parts.put(spelt, self._alone(part)), part
        new, self._question, found, traces = known[0]
        if found:
            self.found += found
            self.traces |= traces
        return new

    def _alone(self, part: Message | dict[str, Any]) -> _Result:
        whole = self.found, self.traces
        self.found, self.traces = [], set()
        new = (
            rewritten_mapping(part, self._rewrite)
            if isinstance(part, dict)
            else rewritten(part, self._rewrite)
        )
        result = _Result(new, self._question, self.found, self.traces)
        self.found, self.traces = whole
        return result

    def _spread(self, spreader: Spreader, text: str, mark: Mark | None) -> str:
        return text if mark else spreader.unify(self._editor.again(text, spreader.spans).apply(text))


def _question_in(text: str) -> str:
    """The end of a text, in lower case, if it asks for anything."""
    end = text[-_QUESTION_LENGTH:].lower()
    return end if any(map(end.__contains__, _ASKS)) else ""
