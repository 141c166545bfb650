"""Failure codes: their names, in any language, and how people list them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

MAX_CODES, MAX_CODE_CHARS = 200, 40


def code_name(typed: str) -> str:
    """`Wrong answer` is `wrong_answer`, as it is in a sheet's cell."""
    name = re.sub(r"[\s-]+", "_", unicodedata.normalize("NFC", typed.strip())).lower()
    is_word = all(each == "_" or unicodedata.category(each)[0] in "LMN" for each in name[:MAX_CODE_CHARS])
    if not (name[:1].isalpha() and is_word and len(name) <= MAX_CODE_CHARS):
        raise ValueError(
            f"a code starts with a letter and has at most {MAX_CODE_CHARS} letters, digits or underscores"
        )
    return name


Code = Annotated[str, AfterValidator(code_name)]
Description = Annotated[
    str, StringConstraints(max_length=500), AfterValidator(lambda text: " ".join(text.split()))
]


def refuse_stray_descriptions(codes: Iterable[str], descriptions: Iterable[str]) -> None:
    if stray := set(descriptions) - set(codes):
        raise ValueError(f"{min(stray)} has a description, and is not among the codes")


def listed_codes(lines: Iterable[str]) -> dict[str, str]:
    """Descriptions by code, from lines such as `tone: Rude or cold`. Two columns of a sheet can be pasted."""
    found: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        if not (line := line.strip()):
            continue
        name, *description = re.split(r"[:：\t]", re.sub(r"^([-*•]|\d+[.)、])\s*", "", line), maxsplit=1)
        try:
            code = code_name(name)
        except ValueError as error:
            raise ValueError(
                f"line {number}: {error}. Give each its own line, with a colon before its description"
            ) from None
        if code in found:
            raise ValueError(f"line {number}: {code} is listed twice")
        found[code] = "".join(description).strip()
    return found
