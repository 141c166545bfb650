"""Matches as people read them, each with the passage that it points at."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import groupby

from casemill.lib.errors import Unavailable
from casemill.lib.text.words import TOKEN, fold
from casemill.platform.stage import Context
from casemill.review.curation.tables import cases, corpora, snapshots
from casemill_contracts.api.cases import Match, ShownMatch

_MAX_CHARS = 2000

Runs = list[tuple[str, bool]]
"""A text in pieces, each with whether the other text has it too."""


def with_passages(context: Context, groups: Iterable[Sequence[Match]]) -> list[list[ShownMatch]]:
    groups, store = list(groups), context.store
    matches = [match for group in groups for match in group]
    rows = corpora.passages(store, [match.passage_id for match in matches if match.corpus], to_show=True)
    others = {match.case_id for match in matches if match.case_id}
    readable = cases.latest(store, others - set(snapshots.sealed(store))) if others else {}

    def shown(match: Match) -> ShownMatch:
        passage = None
        if row := rows.get(match.passage_id):
            # A corpus is stored after the fast pass, and nobody reads text that has not had the deep one.
            with suppress(Unavailable):
                passage = context.redactor.text(row.text[match.start : match.end][:_MAX_CHARS], deep=True)
        elif case := readable.get(match.case_id):
            passage = case.conversation.user_text[:_MAX_CHARS]
        line = corpora.row_of(match.passage_id) if match.corpus else None
        return ShownMatch(**match.model_dump(), line=line, passage=passage)

    return [[shown(match) for match in group] for group in groups]


def highlighted(one: str, other: str) -> tuple[Runs, Runs]:
    texts = one[:_MAX_CHARS], other
    found = [list(TOKEN.finditer(text)) for text in texts]
    shared = [[False] * len(text) for text in texts]
    ours, theirs = ([fold(token[0]) for token in tokens] for tokens in found)
    for *starts, size in SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks():
        for marks, tokens, first in zip(shared, found, starts, strict=True) if size > 1 else ():
            start, end = tokens[first].start(), tokens[first + size - 1].end()
            marks[start:end] = [True] * (end - start)
    left, right = map(_runs, texts, shared)
    return left, right


def _runs(text: str, shared: Sequence[bool]) -> Runs:
    pairs = groupby(zip(text, shared, strict=True), lambda pair: pair[1])
    return [("".join(character for character, _ in run), mark) for mark, run in pairs]
