"""From a selection to the phrases that are looked for. One that could only do harm is refused."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from casemill.lib.errors import BadInput
from casemill.lib.key import Key
from casemill.privacy.learned import MOST_WORDS, hashed, is_spaced, phrases_in
from casemill.privacy.lexicon import lexicon

_JSON_WORDS = ("true", "false", "null", "nan")
_LEAST_DIGITS = 4


class Selected(NamedTuple):
    phrases: tuple[str, ...]
    """Hashed, as they were selected."""
    variants: tuple[str, ...]
    """Each of them written as one word, and a name's parts that can be nothing else."""
    ordinary: bool
    """One of them has only words of the dictionary."""


def selected(key: Key, selections: Iterable[str], *, is_name: bool, allowed: Iterable[str] = ()) -> Selected:
    phrases: list[list[str]] = []
    for selection in selections:
        if not (found := list(phrases_in(selection))):
            raise BadInput("A selection has no word in it. Placeholders and punctuation are not leaks.")
        phrases += found
    if any(len(words) > MOST_WORDS for words in phrases):
        raise BadInput(
            f"A selection has over {MOST_WORDS} words or Chinese characters. Select less at a time."
        )
    if any(map(_is_common, phrases)):
        raise BadInput(
            "A selection is too short or too common to remove everywhere. "
            "Select it with the words beside it, or flag without words."
        )
    spared = {word for phrase in allowed for words in phrases_in(phrase) for word in words}
    variants: set[str] = set()
    for words in (each for each in phrases if len(each) > 1 and all(map(is_spaced, each))):
        parts = (word for word in words if is_name and len(word) > 2 and word.isalpha())
        variants.update(word for word in ("".join(words), *parts) if lexicon().is_distinctive(word))
    return Selected(
        tuple(sorted({hashed(key, words) for words in phrases})),
        tuple(sorted(hashed(key, [word]) for word in variants - spared if not _is_common([word]))),
        any(lexicon().ordinary.issuperset(words) for words in phrases),
    )


def _is_common(words: Sequence[str]) -> bool:
    joined, known = "".join(words), lexicon()
    if len(joined) < (_LEAST_DIGITS if joined.isdigit() else 2) or any(each in _JSON_WORDS for each in words):
        return True
    # Three everyday words in a row may be an address or a passphrase.
    return len(words) < 3 and all(
        word in known.ordinary
        and not any(word in each for each in (known.seldom, known.given_words, known.surnames))
        for word in words
    )
