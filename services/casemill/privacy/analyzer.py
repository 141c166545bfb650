"""The deep pass's finders, run by Presidio's `AnalyzerEngine`."""

from collections.abc import Callable, Iterable, Sequence

from presidio_analyzer import AnalyzerEngine, EntityRecognizer, RecognizerRegistry, RecognizerResult
from presidio_analyzer.nlp_engine import NlpArtifacts, NoOpNlpEngine

from casemill.lib.errors import TRANSIENT
from casemill.privacy.context_words import MIN_SCORE, ContextWords
from casemill.privacy.recognizers.base import LANGUAGE, Recognizer
from casemill.privacy.recognizers.custom import within_strings
from casemill.privacy.spans import PERSON, Span, Unredactable, merge


class Analyzer:
    """The engine has no language model of its own, so it downloads nothing."""

    def __init__(self, find: Callable[[str], Iterable[Span]], others: Sequence[EntityRecognizer]) -> None:
        """`find` is the fast pass. Where two recognizers find the same characters, the earlier names the type."""
        recognizers = [_FastPass(find), *others]
        self._ranks = {each.id: rank for rank, each in enumerate(recognizers)}
        self._engine = AnalyzerEngine(
            RecognizerRegistry(recognizers, supported_languages=[LANGUAGE]),
            NoOpNlpEngine([{"lang_code": LANGUAGE, "model_name": ""}]),
            default_score_threshold=MIN_SCORE,
            context_aware_enhancer=ContextWords(),
        )

    def spans(self, text: str) -> list[Span]:
        try:
            results = self._engine.analyze(text, LANGUAGE)
        except (*TRANSIENT, Unredactable):
            raise
        except Exception as error:  # whose message may quote the text
            raise Unredactable(f"a recognizer failed ({type(error).__name__})") from None
        found: list[Span] = []
        for result in sorted(results, key=self._rank):  # which keeps the engine's order by score
            span = Span(result.start, result.end, result.entity_type)
            found += within_strings(text, span) if self._rank(result) else [span]
        return found

    def _rank(self, result: RecognizerResult) -> int:
        return self._ranks[(result.recognition_metadata or {})[RecognizerResult.RECOGNIZER_IDENTIFIER_KEY]]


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
        sure = (each for each in other_raw_recognizer_results if each.score == self.MAX_SCORE)
        found = self._find(text, merge(Span(each.start, each.end, each.entity_type) for each in sure))
        source = {RecognizerResult.RECOGNIZER_IDENTIFIER_KEY: self.id}
        return [
            RecognizerResult(s.type, s.start, s.end, self.MAX_SCORE, recognition_metadata=source)
            for s in found
        ]
