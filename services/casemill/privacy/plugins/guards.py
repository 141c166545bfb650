"""Makes one of Presidio's pattern recognizers fit for traffic: any language, and no pattern skipped."""

import copy
import unicodedata
from collections.abc import Iterator

import regex
from presidio_analyzer import EntityRecognizer, Pattern, PatternRecognizer

from casemill.privacy.placeholders import MASK, type_name
from casemill.privacy.recognizers.base import LANGUAGE
from casemill.privacy.recognizers.custom import any_of, matches_in_time
from casemill.privacy.spans import UNSPACED

_UNSPACED = regex.compile(f"[{UNSPACED}]")


class _Compiled:
    """Stands in for a compiled pattern, since Presidio would skip one that raises `TimeoutError`."""

    def __init__(self, entity: str, pattern: str, flags: int | None) -> None:
        self._entity, self._pattern = entity, regex.compile(pattern, flags or 0)

    def finditer(self, text: str, timeout: float) -> Iterator["regex.Match[str]"]:
        yield from matches_in_time(self._entity, self._pattern, text)
        # To `\b`, a number that touches Chinese text is the middle of a word.
        if not text.isascii() and (apart := _UNSPACED.sub(MASK, text)) != text:
            matches = matches_in_time(self._entity, self._pattern, apart)
            yield from (match for match in matches if MASK not in match[0])


def guarded(recognizer: EntityRecognizer) -> EntityRecognizer:
    # Nobody says which language a text is in, so each recognizer reads them all.
    recognizer.supported_language = LANGUAGE
    thresholds = recognizer.score_thresholds
    recognizer.score_thresholds = {
        name if name == "default" else type_name(name): score for name, score in thresholds.items()
    }
    recognizer.supported_entities = [type_name(each) for each in recognizer.supported_entities]
    if isinstance(recognizer, PatternRecognizer):
        patterns = [copy.copy(each) for each in vars(recognizer)["patterns"]]  # they are its class's
        vars(recognizer).update(patterns=patterns)
        if unspaced := [each for each in recognizer.deny_list if _UNSPACED.search(each)]:
            patterns.append(Pattern("deny_list", any_of(unspaced), recognizer.deny_list_score))
        entity, flags = recognizer.supported_entities[0], recognizer.global_regex_flags
        for pattern in patterns:
            compiled = _Compiled(entity, unicodedata.normalize("NFC", pattern.regex), flags)
            vars(pattern).update(compiled_regex=compiled, compiled_with_flags=flags)
    return recognizer
