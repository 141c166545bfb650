"""Presidio recognizers that share one scan of the text.

Presidio's engine runs every pattern over all of a text, after spaCy. Here one Hyperscan pass finds the
recognizers' triggers, and each recognizer looks only where its own fired.
"""

import logging
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import hyperscan
from presidio_analyzer import LocalRecognizer, RecognizerResult
from presidio_analyzer.nlp_engine import NlpArtifacts

from casemill.lib.text.decoding import beyond_ascii
from casemill.privacy.spans import HAN, Span

# Presidio logs the words around a match, and a value that it fails to check.
logging.getLogger("presidio-analyzer").disabled = True

LANGUAGE = "en"
"""Presidio wants one for each recognizer and text. Here it only has to be the same for all."""

_AHEAD = 48
"""Within this many characters after its trigger, a rule's pattern must be able to match."""
_HAS_HAN = re.compile(f"[{HAN}]")


class Recognizer(LocalRecognizer):
    """Runs where `trigger` matches, in any letter case. Without one it runs on every text, or every Chinese one.

    A trigger sees `?` for each character outside ASCII, unless the recognizer is for Chinese text.
    """

    def __init__(self, *entities: str, trigger: str | None = None, chinese: bool = False) -> None:
        super().__init__(supported_entities=list(entities))
        self.trigger = trigger
        self.chinese = chinese

    def spans(self, text: str, hits: Sequence[int]) -> Iterable[Span]:
        """`hits` are the offsets at which a match of the trigger ends, in order."""
        raise NotImplementedError

    def load(self) -> None:
        pass

    def analyze(
        self, text: str, entities: list[str], nlp_artifacts: NlpArtifacts | None = None
    ) -> list[RecognizerResult]:
        found = self._alone.spans(text)
        return [RecognizerResult(s.type, s.start, s.end, self.MAX_SCORE) for s in found if s.type in entities]

    @cached_property
    def _alone(self) -> "Scanner":
        return Scanner([self])


class Rule(Recognizer):
    """A pattern, of which the group `value` is removed, or else the whole match.

    With `after` the pattern must match right after that cue. With `near` it is looked for from `reach`
    characters before that trigger's end. A match counts only if `valid` accepts the value.
    """

    def __init__(
        self,
        entity: str,
        pattern: str,
        *,
        after: str | None = None,
        near: str | None = None,
        reach: int = 0,
        chinese: bool = False,
        valid: Callable[[str], object] = bool,
    ) -> None:
        super().__init__(entity, trigger=after or near, chinese=chinese)
        self._pattern = re.compile(pattern, re.ASCII)
        self._group = self._pattern.groupindex.get("value", 0)
        self._cued, self._reach, self._valid = bool(after), reach, valid

    def spans(self, text: str, hits: Sequence[int]) -> Iterator[Span]:
        for match in self.matches(text, hits):
            if self._valid(match[self._group]):
                yield Span(*match.span(self._group), self.supported_entities[0])

    def matches(self, text: str, hits: Sequence[int]) -> Iterable[re.Match[str]]:
        if self.trigger is None:
            return self._pattern.finditer(text)
        return self._after(text, hits) if self._cued else self._near(text, hits)

    # Hits in a stretch that has been searched are passed over, so that time stays linear.

    def _after(self, text: str, hits: Sequence[int]) -> Iterator[re.Match[str]]:
        done = 0
        for hit in hits:
            if hit >= done and (match := self._pattern.match(text, hit)):
                done = match.end()
                yield match

    def _near(self, text: str, hits: Sequence[int]) -> Iterator[re.Match[str]]:
        done = searched = 0
        for hit in hits:
            while hit > max(done, searched):
                glimpse = self._pattern.search(text, max(done, hit - self._reach), hit + 2 * _AHEAD)
                if not glimpse:
                    searched = hit + _AHEAD
                elif match := self._pattern.match(text, glimpse.start()):
                    done = match.end()
                    yield match
                else:
                    done = glimpse.start() + 1


class _Triggers:
    """One Hyperscan database, compiled at its first use."""

    def __init__(self, triggers: dict[int, str], flags: int = 0) -> None:
        self._triggers, self._flags = triggers, flags | hyperscan.HS_FLAG_CASELESS
        self._threads = threading.local()

    @cached_property
    def _database(self) -> hyperscan.Database:
        database = hyperscan.Database()
        patterns = [each.encode() for each in self._triggers.values()]
        database.compile(patterns, list(self._triggers), flags=self._flags)
        return database

    def hits(self, data: bytes) -> dict[int, list[int]]:
        hits: dict[int, list[int]] = defaultdict(list)
        if self._triggers:
            if not hasattr(self._threads, "scratch"):
                self._threads.database = self._database
                self._threads.scratch = hyperscan.Scratch(self._threads.database)
            self._threads.database.scan(
                data,
                lambda index, _start, end, _flags, _context: hits[index].append(end),
                scratch=self._threads.scratch,
            )
        return hits


class Scanner:
    def __init__(self, recognizers: Sequence[Recognizer]) -> None:
        self._recognizers = recognizers
        self._always = [i for i, each in enumerate(recognizers) if not each.trigger and not each.chinese]
        self._chinese = [i for i, each in enumerate(recognizers) if not each.trigger and each.chinese]
        plain, chinese = (
            {i: each.trigger for i, each in enumerate(recognizers) if each.trigger and each.chinese == kind}
            for kind in (False, True)
        )
        self._triggers = _Triggers(plain)
        self._chinese_triggers = _Triggers(chinese, hyperscan.HS_FLAG_UTF8)

    def spans(self, text: str) -> list[Span]:
        # One byte for each code point, so that the offsets agree.
        hits, untriggered = self._triggers.hits(text.encode("ascii", "replace")), self._always
        if _HAS_HAN.search(beyond_ascii(text)):
            data, untriggered = text.encode(errors="replace"), self._always + self._chinese
            for index, ends in self._chinese_triggers.hits(data).items():
                hits[index] = list(accumulate(len(data[a:b].decode()) for a, b in pairwise([0, *ends])))
        found: list[Span] = []
        for index in sorted((*hits, *untriggered)):
            found += self._recognizers[index].spans(text, hits.get(index, ()))
        return found
