"""Cutting English and Chinese text into words, or into the finer tokens that matching uses."""

import re
import unicodedata

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
"""The body of a character class."""

TOKEN = re.compile(rf"[^\W{HAN}]+|[{HAN}]")
_RUN = re.compile(rf"([^\W{HAN}]+)|([{HAN}]+)")


def fold(text: str) -> str:
    """Text without differences of letter case or character width."""
    return unicodedata.normalize("NFKC", text).casefold()


def tokens(text: str) -> list[str]:
    """Folded words and single Chinese characters, so that an edit changes no token beside it."""
    return TOKEN.findall(fold(text))


def chinese_names(text: str) -> set[str]:
    """The words that name a person, place, firm or product, by jieba's dictionary."""
    import rjieba

    return {word for word, kind in rjieba.tag(text) if kind[:2] in ("nr", "ns", "nt", "nz") and len(word) > 1}


def words(text: str) -> list[str]:
    """Folded words as a reader would cut them, without punctuation."""
    found = []
    for word, chinese in _RUN.findall(fold(text)):
        if chinese:
            import rjieba  # late, because it loads a dictionary

            found += rjieba.cut(chinese)
        else:
            found.append(word)
    return found
