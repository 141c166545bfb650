"""The one way to remove personal data from a text or a contract."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic

from pydantic import BaseModel

from casemill.lib.key import PSEUDONYM, Key
from casemill.lib.text.decoding import Decoded
from casemill.privacy.editor import Editor
from casemill.privacy.learned import Learned
from casemill.privacy.memo import Memo
from casemill.privacy.record_pass import Done, RecordPass, no_parts
from casemill.privacy.rules import Rules
from casemill.privacy.spans import BY_CONTEXT, Span, merge
from casemill.privacy.walk import M, free_texts, rewritten
from casemill_contracts.base import Mark


@dataclass(frozen=True)
class Redacted(Generic[M]):
    model: M
    findings: dict[str, int]
    """How many values of each type were removed."""
    removed: tuple[str, ...]
    """Keyed traces of those values, with which a later deep pass finds their other occurrences."""


class Redactor:
    """Safe to use from several threads. Placeholders pass through unchanged.

    The deep pass adds a model for names, and removes a value found once from the whole text or contract.
    """

    def __init__(self, key: Key, rules: Rules, models_dir: Path) -> None:
        # Imported late, because Presidio takes over a second to load.
        from casemill.privacy.finder import Finder

        self._key = key
        self._organisations = frozenset(rules.organisations)
        self._finder = Finder(rules, models_dir)
        self._editor, self._parts = Editor(key, self._finder, Learned(key)), no_parts()
        self._personal_ids: Memo[bool] = Memo(int)

    def find(self, text: str, deep: bool = False) -> list[Span]:
        """The personal values in a text, in order."""
        return self._editor.edits(text, deep).spans.copy()

    def text(self, text: str, deep: bool = False) -> str:
        return self._editor.edits(text, deep).apply(text)

    def read_ahead(self, texts: Iterable[str]) -> None:
        """Makes the fast pass over a few hundred texts quicker. It changes no result."""
        self._editor.read_ahead(texts)

    def under(self, key: str, value: str) -> str:
        """A value as it is stored under this key, which may give it away, as `customer_id` does."""
        (stored,) = json.loads(self.text(json.dumps({key: value}, ensure_ascii=False))).values()
        return str(stored)

    def learn(self, words: Learned) -> None:
        """Remove these too from now on, instead of those that were given before."""
        if words is not self._editor.learned:
            # In this order, and with new caches, so that a thread that is under way leaves nothing stale.
            self._editor = Editor(self._key, self._finder, words)
            self._parts = no_parts()

    def without(self, words: Learned, text: str) -> str:
        """The text without these words, and otherwise as it is."""
        return self._editor.search(Decoded(text), lambda visible: merge(words.spans(visible))).apply(text)

    def identifier(self, value: str) -> str:
        """The form in which an id is stored: as it is, or as a keyed hash if it holds personal data."""
        return self._key.pseudonym(value) if self._personal_ids.of(value, self._is_personal) else value

    def model(self, model: M, deep: bool = False) -> M:
        """A copy of any contract, with each string treated as its field's mark says."""
        return self.record(model, deep).model

    def record(
        self, model: M, deep: bool = False, removed: Iterable[str] = (), done: Done | None = None
    ) -> Redacted[M]:
        """Like `model`, with an account of it. `removed` comes from earlier records of the same request.

        With a `done`, a message or tool that is repeated is redacted once, and is the same object in all that share it.
        """
        parts = self._parts  # before the editor: see `learn`
        walk = RecordPass(self._editor, self.identifier, model, deep, removed)
        model = walk.run(parts, done)
        return Redacted(model, dict(Counter(walk.found)) if walk.found else {}, tuple(sorted(walk.traces)))

    def reply(self, model: M, recording: BaseModel, deep: bool = False) -> M:
        """Like `model`, except that a name or a customer's number stays if the recording has it in the clear.

        The rules that redacted the recording may have known less, and a reply must still match it.
        """
        recorded = "\n".join(Decoded(text).text for text in free_texts(recording)).lower()

        def is_recorded(value: str) -> bool:
            value = value.lower()  # a model capitalises the name that a user typed
            return value in recorded and bool(
                re.search(rf"(?<!\w){re.escape(value)}(?!\w)", recorded, re.ASCII)
            )

        def find(text: str) -> Iterable[Span]:
            found = self._finder.find(text, deep)
            return (s for s in found if s.type not in BY_CONTEXT or not is_recorded(text[s.start : s.end]))

        def rewrite(text: str, mark: Mark | None) -> str:
            return self.identifier(text) if mark else self._editor.again(text, find).apply(text)

        return rewritten(model, rewrite)

    def removed_in(self, texts: Iterable[str]) -> set[str]:
        """What the deep pass would remove from texts that are not shown, as `removed` for a part that is."""
        return {trace for text in texts for trace in self._editor.edits(text, deep=True).traces}

    def forget(self) -> None:
        """Empty the caches. They hold hashes, single words and redacted messages, and an erasure must leave none."""
        self._editor.forget()
        self._parts.clear()
        self._personal_ids.clear()
        self._finder.forget()

    def _is_personal(self, identifier: str) -> bool:
        if identifier in self._organisations or PSEUDONYM.fullmatch(identifier):
            return False
        return self._finder.in_identifier(Decoded(identifier).text)


def check_plugins(rules: Rules, models_dir: Path) -> None:
    """Raise if what the settings add to the deep pass cannot be used. Where they add nothing, it takes no time."""
    if any(rules.plugins):
        from casemill.privacy.plugins import check

        check(rules.plugins, models_dir)
