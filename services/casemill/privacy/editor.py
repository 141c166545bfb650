"""Works out what to replace in one text, and remembers it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from functools import cache, lru_cache, partial
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

from casemill.lib.key import Key
from casemill.lib.text.decoding import Decoded
from casemill.privacy.base64_text import Encoded, encoded_texts, rewritten_base64
from casemill.privacy.learned import Learned
from casemill.privacy.memo import Memo
from casemill.privacy.placeholders import masked, pieces, placeholder
from casemill.privacy.quoting import Quoting
from casemill.privacy.spans import ENCODED, PERSON, USERNAME, Span, merge
from casemill.privacy.spreading import Spreader, Tracer

if TYPE_CHECKING:
    from casemill.privacy.finder import Finder

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_BASE64_DEPTH, _BASE64_CHARACTERS = 3, 1_000_000
"""Base64 that is nested deeper, or holds a longer text, goes whole."""

ON_REMOVAL: ContextVar[Callable[[str, list[Span]], None] | None] = ContextVar("on_removal", default=None)
"""Told of each text that loses something, so that whoever typed it can be shown what."""


class Edits(NamedTuple):
    """What to do to one text. It holds none of it."""

    replacements: "list[tuple[int, int, str | Edits]]"
    """Each has a placeholder, or the edits of the text that this stretch of base64 stands for."""
    spans: list[Span]
    traces: list[str]

    def apply(self, text: str) -> str:
        if not self.replacements:
            return text
        if tell := ON_REMOVAL.get():
            tell(text, self.spans)
        parts, done = list[str](), 0
        for start, end, new in self.replacements:
            written = new if isinstance(new, str) else rewritten_base64(text[start:end], new.apply)
            parts += (text[done:start], written)
            done = end
        return "".join(parts) + text[done:]


_NO_EDITS = Edits([], [], [])


class Editor:
    """For one set of learned words."""

    def __init__(self, key: Key, finder: "Finder", learned: Learned) -> None:
        self._key, self._finder, self.learned = key, finder, learned
        self.tracer = Tracer(key)
        self._memos = {
            deep: Memo[Edits](lambda edits: max(len(edits.replacements), len(edits.traces)))
            for deep in (False, True)
        }
        self._for_a_name = lru_cache(maxsize=8192)(partial(self.stand_in, PERSON))

    def forget(self) -> None:
        for memo in self._memos.values():
            memo.clear()
        self._for_a_name.cache_clear()
        self.learned.forget()

    def edits(self, text: str, deep: bool) -> Edits:
        return self._memos[deep].of(text, self._deep if deep else lambda _: self._fast(Decoded(text)))

    def read_ahead(self, texts: Iterable[str]) -> None:
        memo = self._memos[False]
        new = [Decoded(text) for text in texts if memo.get(text) is None]
        visible = [masked(each.text) for each in new]
        for decoded, own, names in zip(new, visible, self._finder.names_in(visible), strict=True):
            memo.put(decoded.source, self._fast(decoded, {own: names}))

    def _fast(self, decoded: Decoded, names: Mapping[str, list[Span]] = {}) -> Edits:
        def find(visible: str) -> list[Span]:
            return self._with_learned(visible, self._finder.find(visible, False, names.get(visible)))

        return self.search(decoded, find)

    def _deep(self, text: str) -> Edits:
        find = cache(partial(self._finder.find, deep=True))
        if not (
            edits := self.search(Decoded(text), lambda visible: self._with_learned(visible, find(visible)))
        ).traces:
            return edits
        spreader = Spreader(self.tracer, edits.traces)
        return self.again(text, lambda visible: [*find(visible), *spreader.spans(visible)])

    def again(self, text: str, find: Callable[[str], Iterable[Span]]) -> Edits:
        return self.search(
            Decoded(text),
            lambda visible: self._with_learned(visible, self._finder.settle(visible, find(visible))),
        )

    def in_answer(self, question: str, text: str) -> Edits:
        """For what only the question before it gives away."""
        return self.again(text, partial(self._finder.answered, question))

    def _with_learned(self, visible: str, found: list[Span]) -> list[Span]:
        """Last, since a curator's decision outranks the phrases that the settings allow."""
        learned = self.learned.spans(visible)
        return merge([*found, *learned]) if learned else found

    def search(self, decoded: Decoded, find: Callable[[str], list[Span]], depth: int = 0) -> Edits:
        """`find` is given the text as a reader sees it, and then each text that it holds in base64."""
        visible = masked(decoded.text)
        found = find(visible)
        if not (blobs := list(encoded_texts(visible))):
            return self._plan(decoded, found)
        found, blobs = _apart(found, blobs, too_deep=depth == _BASE64_DEPTH)
        edits = Edits(*map(list, self._plan(decoded, found)))  # type: ignore[arg-type]
        for blob in blobs:
            if (inner := self.search(Decoded(blob.text), find, depth + 1)).replacements:
                start, end = decoded.original(blob.start), decoded.original(blob.end)
                edits.replacements.append((start, end, inner))
                edits.spans.append(Span(start, end, inner.spans[0].type))
                edits.traces.extend(inner.traces)
        edits.replacements.sort(key=itemgetter(0))
        edits.spans.sort()
        return edits

    def stand_in(self, type_: str, value: str) -> tuple[str, list[str]]:
        """A value's placeholder and its traces."""
        new = placeholder(self._key, type_, value)
        return new, self.tracer.traces(type_, value, new)

    def _plan(self, decoded: Decoded, found: list[Span]) -> Edits:
        if not found:
            return _NO_EDITS
        edits = Edits([], _in_source(decoded, found), [])
        (replacements, _, traces), text, quoting = edits, decoded.text, Quoting(decoded.source)
        for start, end, type_ in pieces(text, found):
            value = text[start:end]
            new, own = self._for_a_name(value) if type_ == PERSON else self.stand_in(type_, value)
            traces += own
            if decoded.is_shifted:
                start, end = decoded.original(start), decoded.original(end)
            if value[-1] <= "9" and _NUMBER.fullmatch(value) and (number := quoting.bare_number(start, end)):
                start, end, quote = number
                new = f"{quote}{new}{quote}"
            replacements.append((start, end, new))
        return edits


def _apart(found: list[Span], blobs: list[Encoded], too_deep: bool) -> tuple[list[Span], list[Encoded]]:
    """The spans to remove and the base64 to open, such that none overlap.

    Base64 that is itself a value, such as a key, goes whole. Letters in it that spell a name do so by chance.
    """
    whole, by_chance, to_open = list[Span](), set[Span](), list[Encoded]()
    for blob in blobs:
        first = bisect_right(found, blob.start, key=itemgetter(1))
        touching = found[first : bisect_left(found, blob.end, key=itemgetter(0))]
        names = [
            s for s in touching if s.type in (PERSON, USERNAME) and blob.start <= s.start < s.end <= blob.end
        ]
        by_chance.update(span for span in names if span[:2] != blob[:2])
        value = next((span for span in touching if span not in by_chance), None)
        if value or too_deep or len(blob.text) > _BASE64_CHARACTERS:
            whole.append(Span(blob.start, blob.end, value.type if value else ENCODED))
        else:
            to_open.append(blob)
    return merge([*(span for span in found if span not in by_chance), *whole]), to_open


def _in_source(decoded: Decoded, found: list[Span]) -> list[Span]:
    if not decoded.is_shifted:
        return found
    return [Span(decoded.original(start), decoded.original(end), type_) for start, end, type_ in found]
