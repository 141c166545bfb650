"""Raises the score of a match that has one of its recognizer's context words beside it.

Presidio's own enhancer needs a spaCy model, and misses phrases, JSON keys and Chinese.
"""

import re
import unicodedata
from functools import cache

from presidio_analyzer import EntityRecognizer, RecognizerResult
from presidio_analyzer.context_aware_enhancers import ContextAwareEnhancer
from presidio_analyzer.nlp_engine import NlpArtifacts

from casemill.privacy.recognizers.numbers import reference_before
from casemill.privacy.spans import UNSPACED

MIN_SCORE = 0.4
"""A match counts from this score, which a context word always gives it."""

_REACH = 100
_SHORT = 4
_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z\d])")
_OTHER_KEYS = re.compile(r"""(?s).*,(?=\s*\\*["'][^"']*["'] ?:)""")
_SAME_CLAUSE = re.compile(r'(?:[^\n".,;!?。]|\.(?=\w))*')
_A_FIGURE = re.compile(r"(?:\d\.|[$€£¥]|(?:created|updated|expires|time|_at|[a-z]At|_ms|\bts)\W{1,8})\Z")


class ContextWords(ContextAwareEnhancer):
    def __init__(self) -> None:
        super().__init__(0.35, MIN_SCORE, context_prefix_count=10, context_suffix_count=5)

    def enhance_using_context(
        self,
        text: str,
        raw_results: list[RecognizerResult],
        nlp_artifacts: NlpArtifacts,
        recognizers: list[EntityRecognizer],
        context: list[str] | None = None,
    ) -> list[RecognizerResult]:
        with_context = {each.id: each for each in recognizers if each.context}
        for result in raw_results if with_context else ():
            source = (result.recognition_metadata or {})[RecognizerResult.RECOGNIZER_IDENTIFIER_KEY]
            if not (recognizer := with_context.get(source)):
                continue
            cues = _cues(tuple(recognizer.context))
            if recognizer.COUNTRY_CODE and _is_another_number(text, result.start, cues):
                result.score = 0
            elif cues.search(self._around(text, result)):
                result.score = min(max(result.score + self.context_similarity_factor, MIN_SCORE), 1.0)
        return raw_results

    def _around(self, text: str, result: RecognizerResult) -> str:
        before = _OTHER_KEYS.sub("", text[max(0, result.start - _REACH) : result.start], count=1)
        after = _SAME_CLAUSE.match(text, result.end, result.end + _REACH)
        words = _words(before)[-self.context_prefix_count :]
        words += ["|", *_words(after[0] if after else "")[: self.context_suffix_count]]
        return f" {' '.join(words)} "


def _is_another_number(text: str, start: int, cues: re.Pattern[str]) -> bool:
    """One in ten order numbers, times and fractions passes a country's checksum by chance."""
    if reference := reference_before(text, start):
        return not cues.search(f" {' '.join(_words(reference))} ")
    return bool(_A_FIGURE.search(text, max(0, start - 20), start))


def _words(text: str) -> list[str]:
    return _WORD.findall(_CAMEL.sub(" ", text).casefold())


@cache
def _cues(context: tuple[str, ...]) -> re.Pattern[str]:
    """A long word may go on, as in `passports` and `Steuernummern`. A short one, such as `id`, may not."""
    composed = [unicodedata.normalize("NFC", each) for each in context]
    phrases = {" ".join(_words(spelling)) for each in composed for spelling in (each, each.lower())} - {""}
    choices = (re.escape(each) + ("s? " if len(each) <= _SHORT else "") for each in sorted(phrases))
    return re.compile(f" (?:{'|'.join(choices) or '(?!)'})")
