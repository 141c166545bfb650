"""The deep pass's finders, run by Presidio's `AnalyzerEngine`."""

from collections.abc import Callable, Iterable, Sequence

from presidio_analyzer import AnalyzerEngine, EntityRecognizer, RecognizerRegistry, RecognizerResult
from presidio_analyzer.nlp_engine import NlpArtifacts, NoOpNlpEngine

from casemill.privacy.recognizers.base import Recognizer
from casemill.privacy.spans import PERSON, Span, merge

_LANGUAGE = "en"


class Analyzer:
    """The engine has no language model of its own, so it downloads nothing."""

    def __init__(self, find: Callable[[str], Iterable[Span]], others: Sequence[EntityRecognizer]) -> None:
        """`find` is the fast pass, which is the engine's first recognizer."""
        self._engine = AnalyzerEngine(
            RecognizerRegistry([_FastPass(find), *others], supported_languages=[_LANGUAGE]),
            NoOpNlpEngine([{"lang_code": _LANGUAGE, "model_name": ""}]),
        )

    def spans(self, text: str) -> list[Span]:
        return _spans(self._engine.analyze(text, _LANGUAGE))


class _FastPass(Recognizer):
    def __init__(self, find: Callable[[str], Iterable[Span]]) -> None:
        super().__init__(PERSON)
        self._find = find

    def analyze(
        self, text: str, entities: list[str], nlp_artifacts: NlpArtifacts | None = None
    ) -> list[RecognizerResult]:
        return [RecognizerResult(s.type, s.start, s.end, self.MAX_SCORE) for s in merge(self._find(text))]


class SecondLook(Recognizer):
    """Looks for names after the other recognizers have run, and is told what they found."""

    def __init__(self, find: Callable[[str, Sequence[Span]], Iterable[Span]]) -> None:
        super().__init__(PERSON)
        self._find = find

    def analyze(
        self, text: str, entities: list[str], nlp_artifacts: NlpArtifacts | None = None
    ) -> list[RecognizerResult]:
        return []

    def enhance_using_context(
        self,
        text: str,
        raw_recognizer_results: list[RecognizerResult],
        other_raw_recognizer_results: list[RecognizerResult],
        nlp_artifacts: NlpArtifacts,
        context: list[str] | None = None,
    ) -> list[RecognizerResult]:
        found = self._find(text, merge(_spans(other_raw_recognizer_results)))
        return [RecognizerResult(s.type, s.start, s.end, self.MAX_SCORE) for s in found]


def _spans(results: Iterable[RecognizerResult]) -> list[Span]:
    return [Span(each.start, each.end, each.entity_type) for each in results]
