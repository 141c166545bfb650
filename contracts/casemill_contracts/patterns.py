"""The regular expressions that people may type."""

import math
import re
from functools import lru_cache
from typing import Any

_MOST_CHARACTERS = 2000
_MOST_REPEATS = 20_000
_REPEAT = re.compile(r"(\)?)(?:\{(\d+)|(?<=\))\+)")
_VERBOSE = re.compile(r"\(\?\w*x")


@lru_cache(maxsize=64)
def compiled(pattern: str) -> Any:
    """Raises ValueError, which does not quote the pattern."""
    import regex

    if len(pattern) > _MOST_CHARACTERS:
        raise ValueError(f"a pattern may have {_MOST_CHARACTERS:,} characters")
    # The engine writes every repeat out before any time limit applies, and nested ones multiply.
    verbose = bool(_VERBOSE.search(pattern))
    if verbose and "#" in pattern:
        raise ValueError("a pattern with (?x) may not have comments")
    repeats = _REPEAT.findall("".join(pattern.split()) if verbose else pattern)
    of_groups = math.prod(max(int(count or 2), 1) for group, count in repeats if group)
    if of_groups * (1 + sum(int(count) for group, count in repeats if not group)) > _MOST_REPEATS:
        raise ValueError(f"the pattern's repeats come to more than {_MOST_REPEATS:,}")
    try:
        return regex.compile(pattern, cache_pattern=False)
    except regex.error as error:
        where = "" if error.pos is None else f", at character {error.pos + 1}"
        raise ValueError(f"the pattern is not a valid regular expression{where}") from None
    except (RecursionError, OverflowError, ValueError, LookupError):
        raise ValueError("the pattern is nested too deeply, or its flags conflict") from None
