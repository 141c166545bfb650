"""The template that an application wraps around what its users write. Sharing it makes no two texts alike."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from casemill.review.curation.fingerprints import NormalizedText

_FEWEST_FILLINGS = 4
"""Fewer texts that begin or end like a case may be variants of it."""
_FEWEST_OWN_WORDS = 3
"""Texts that differ by less, as in a name or a number, ask the same."""
_SHORTEST_BYTES = 100


class Template(NamedTuple):
    head: list[str]
    tail: list[str]

    def fits(self, text: NormalizedText) -> bool:
        rest = text.tokens[len(self.head) :]
        return text.tokens[: len(self.head)] == self.head and rest[len(rest) - len(self.tail) :] == self.tail

    def filling(self, text: NormalizedText) -> list[str]:
        return text.tokens[len(self.head) : len(text.tokens) - len(self.tail)]


def template_of(case: NormalizedText, others: Iterable[NormalizedText]) -> Template | None:
    """The beginning and end that the case shares with several texts, which all have other words between."""
    alike = [case]
    for other in others:
        if all(_fill_one_template(each, other) for each in alike):
            alike.append(other)
        if len(alike) > _FEWEST_FILLINGS:
            return _shared_by(alike)
    return None


def without(
    template: Template | None, one: NormalizedText, other: NormalizedText
) -> tuple[NormalizedText, NormalizedText]:
    """Both whole, unless both fill the template."""
    if not (template and template.fits(one) and template.fits(other)):
        return one, other
    return NormalizedText(" ".join(template.filling(one))), NormalizedText(" ".join(template.filling(other)))


def _fill_one_template(one: NormalizedText, other: NormalizedText) -> bool:
    if (template := _shared_by((one, other))) is None:
        return False
    ours, theirs = (set(filter(str.isalpha, template.filling(each))) for each in (one, other))
    return min(len(ours - theirs), len(theirs - ours)) >= _FEWEST_OWN_WORDS


def _shared_by(texts: Sequence[NormalizedText]) -> Template | None:
    head = _common_start(text.tokens for text in texts)
    tail = _common_start(text.tokens[len(head) :][::-1] for text in texts)[::-1]
    return Template(head, tail) if len("".join((*head, *tail)).encode()) >= _SHORTEST_BYTES else None


def _common_start(lists: Iterable[Sequence[str]]) -> list[str]:
    return [same[0] for same in takewhile(lambda each: len(set(each)) == 1, zip(*lists, strict=False))]
