"""The public sets, each split into a held-out part and three that train or validate.

A sentence is a string in which «this» is a name.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from zlib import crc32

import numpy as np
from scipy import sparse

from casemill.privacy.lexicon import lexicon

SETS = ("nlupp-dev", "bookings-train", "wnut17-dev", "wnut17-train", "tweets-train")
"""All under CC BY 4.0. No other data may be trained on."""
CHAT = SETS[:2]
PARTS = 4
HELD_OUT = 0
NAME = re.compile("«([^»]*)»")
_ALIKE = 0.8


def read(folder: Path, name: str) -> list[str]:
    lines = (folder / "pii" / f"{name}.jsonl").read_text("utf-8").split("\n")
    return [_marked(json.loads(line)) for line in lines if line]


def _marked(row: dict) -> str:
    text = re.sub("[«»]", '"', row["text"])
    for span in sorted(row["spans"], key=lambda span: -span["start"]):
        if span["type"] == "PERSON":
            text = f"{text[: span['start']]}«{text[span['start'] : span['end']]}»{text[span['end'] :]}"
    return text


def unmarked(sentence: str) -> tuple[str, list[tuple[int, int]]]:
    """The text, and where its names are."""
    names = [(name.start() - 2 * i, name.end() - 2 * i - 2) for i, name in enumerate(NAME.finditer(sentence))]
    return NAME.sub(r"\1", sentence), names


def part_of(sentence: str) -> int:
    """Sentences that differ only in names and numbers share a part. Very short ones go by their names too."""
    words = _wording(sentence)
    return crc32(" ".join(words if len(words) > 2 else _words(sentence)).encode()) % PARTS


def apart_from(kept_out: list[str], sentences: list[str], *, is_chat: bool) -> list[str]:
    """The sentences that do not share most of their wording, or in chat a name, with one that is kept out.

    The next payee is a stranger, but the people that posts talk about come up again.
    """
    names = {name for sentence in kept_out if is_chat for name in _names(sentence)}
    columns: dict[str, int] = {}
    rows = [{columns.setdefault(w, len(columns)) for w in _wording(s)} for s in (*sentences, *kept_out)]
    sizes = np.array([len(row) for row in rows])
    bags = sparse.csr_array((np.ones(sizes.sum()), [c for row in rows for c in row], [0, *sizes.cumsum()]))
    shared = (bags[: len(sentences)] @ bags[len(sentences) :].T).tocoo()
    either = sizes[shared.row] + sizes[shared.col + len(sentences)] - shared.data
    alike = set(shared.row[(shared.data >= _ALIKE * either) & (either > 2)].tolist())
    return [each for i, each in enumerate(sentences) if i not in alike and names.isdisjoint(_names(each))]


def _names(sentence: str) -> Iterable[str]:
    """Without the listed given names, such as `John`, which the tagger knows in any case."""
    words = _words(" ".join(NAME.findall(sentence)))
    return (word for word in words if len(word) > 2 and word not in lexicon().given)


def _wording(sentence: str) -> list[str]:
    return _words(NAME.sub(" ", sentence))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.lower())
