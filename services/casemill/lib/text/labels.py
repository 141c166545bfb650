"""Telling a label, such as `gold` or `eu-west-1`, from something that a person said."""

import re

from casemill.lib.text.placeholders import PLACEHOLDER

_MAX_LABEL_CHARS, _MAX_LABEL_WORDS, _MAX_WORD_CHARS = 64, 5, 24
_MAX_LABEL_IDEOGRAPHS = 4
_SENTENCE_WORDS, _SENTENCE_IDEOGRAPHS = 6, 10

_TOKEN = re.compile(r"[\w.:/@+#-]+")
_PARTS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7ff\uf900-\ufaff\uff66-\uffdc\U00020000-\U0003ffff]"
)
"""Scripts in which a few characters without a space can be a sentence."""
_SPEECH = re.compile("[我你您他她了吗呢吧\u3041-\u3096]|[요다까]$")
"""Pronouns, particles and verb endings of those scripts."""


def is_label(text: str) -> bool:
    """One short token, or a name such as `North America` or `iPhone 15 Pro`. In doubt it is not one."""
    if len(text) > _MAX_LABEL_CHARS:
        return False
    text = PLACEHOLDER.sub("0", text)
    tokens = text.split(" ")
    words = [part for part in _PARTS.split(text) if part.isalpha()]
    if not all(map(_TOKEN.fullmatch, tokens)) or any(len(word) > _MAX_WORD_CHARS for word in words):
        return False
    if unspaced := _UNSPACED.findall(text):
        return len(tokens) == 1 and len(unspaced) <= _MAX_LABEL_IDEOGRAPHS and not _SPEECH.search(text)
    if len(tokens) == 1:
        return len(words) <= _MAX_LABEL_WORDS
    named = [token for token in tokens if not any(map(str.isdigit, token))]
    return len(tokens) <= 3 and len(named) <= 2 and all(token != token.lower() for token in named)


def is_sentence(name: str) -> bool:
    """For a field that is meant to hold a name, which may well have a few words. In doubt it is not one."""
    if name.isascii() and name.isprintable() and " " not in name:
        return False
    return (
        len(name.split()) >= _SENTENCE_WORDS
        or len(_UNSPACED.findall(name)) >= _SENTENCE_IDEOGRAPHS
        or any(map(name.__contains__, "?!\n。？！，"))
    )
