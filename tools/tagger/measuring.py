"""How well a finder does on marked sentences."""

from collections.abc import Callable, Iterable

from casemill.privacy.spans import PERSON, USERNAME, Span
from tools.tagger.data import unmarked


def measured(sentences: Iterable[str], find: Callable[[str], Iterable[Span]]) -> str:
    """The names of which no letter is left, and the sentences without one in which a word passes for a name."""
    gone, spoilt = [], []
    for text, names in map(unmarked, sentences):
        found = list(find(text))
        removed = {i for span in found for i in range(span.start, span.end)}
        gone += (all(i in removed or not text[i].isalnum() for i in range(*name)) for name in names)
        if not names:
            spoilt.append(any(span.type in (PERSON, USERNAME) for span in found))
    return f"names gone {_share(gone):22} name-free that lose a word {_share(spoilt)}"


def _share(outcomes: list[bool]) -> str:
    return f"{sum(outcomes) / len(outcomes):.1%} ({sum(outcomes)}/{len(outcomes)})" if outcomes else "-"
