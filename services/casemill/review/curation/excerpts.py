"""Matches as people read them, each with the passage that it points at."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import groupby

from casemill.lib.errors import Unavailable
from casemill.lib.text.language import LANGUAGE_NAMES
from casemill.lib.text.words import TOKEN, fold
from casemill.platform.stage import Context
from casemill.review.curation.tables import cases, corpora, sealing
from casemill.traffic.redaction.public import flags_on
from casemill_contracts.api.cases import Match, ShownMatch

_MAX_CHARS = 2000

_WHY = {
    "lineage": "Both come from the same sample, request, session, case or parent.",
    "hash": "They are the same text, apart from letter case, punctuation and removed values.",
    "containment": "The passage holds {score:.0%} of this text; {threshold:.0%} is a match.",
    "quotation": "This text holds {score:.0%} of the passage; {threshold:.0%} is a match.",
    "near_duplicate": "They share {score:.0%} of their wording; here {threshold:.0%} is a match.",
    "embedding": "They mean nearly the same {how}: their embeddings have a cosine of {score:.2f}, "
    "and here {threshold:.2f} is a match.",
}

Runs = list[tuple[str, bool]]
"""A text in pieces, each with whether the other text has it too."""


def why(match: Match) -> str:
    names = [LANGUAGE_NAMES.get(code, "another language") for code in match.languages]
    how = f"in {' and '.join(names)}" if match.is_translation else "in other words"
    return _WHY[match.method].format(score=match.score, threshold=match.threshold, how=how)


def with_passages(context: Context, groups: Iterable[Sequence[Match]]) -> list[list[ShownMatch]]:
    groups, store = list(groups), context.store
    matches = [match for group in groups for match in group]
    rows = corpora.passages(store, [match.passage_id for match in matches if match.corpus], to_show=True)
    others = {match.case_id for match in matches if match.case_id}
    readable = cases.latest(store, others - set(sealing.sealed(store))) if others else {}

    def shown(match: Match) -> ShownMatch:
        passage = None
        if (row := rows.get(match.passage_id)) and not flags_on(context, [row.text]):
            # A corpus is stored after the fast pass, and nobody reads text that has not had the deep one.
            with suppress(Unavailable):
                passage = context.redactor.text(row.text[match.start : match.end][:_MAX_CHARS], deep=True)
        elif case := readable.get(match.case_id):
            passage = case.conversation.user_text[:_MAX_CHARS]
        line = corpora.row_of(match.passage_id) if match.corpus else None
        return ShownMatch(**match.model_dump(), line=line, passage=passage, why=why(match))

    return [[shown(match) for match in group] for group in groups]


def highlighted(one: str, other: str) -> tuple[Runs, Runs]:
    """Shared phrases, and the numbers and names that are all that a translation shares."""
    texts = one[:_MAX_CHARS], other
    found = [list(TOKEN.finditer(text)) for text in texts]
    shared = [[False] * len(text) for text in texts]
    ours, theirs = ([fold(token[0]) for token in tokens] for tokens in found)
    kept = set.intersection(*({token[0] for token in tokens} for tokens in found))
    for *starts, size in SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks():
        for marks, tokens, first in zip(shared, found, starts, strict=True) if size > 1 else ():
            start, end = tokens[first].start(), tokens[first + size - 1].end()
            marks[start:end] = [True] * (end - start)
    for marks, tokens in zip(shared, found, strict=True):
        for token in tokens:
            word = token[0]
            if word in kept and (word[0].isdigit() or (len(word) > 3 and word[0].isupper())):
                marks[token.start() : token.end()] = [True] * len(word)
    left, right = map(_runs, texts, shared)
    return left, right


def _runs(text: str, shared: Sequence[bool]) -> Runs:
    pairs = groupby(zip(text, shared, strict=True), lambda pair: pair[1])
    return [("".join(character for character, _ in run), mark) for mark, run in pairs]
