"""What an installation adds to the built-in recognizers, and exempts from them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Rules(NamedTuple):
    patterns: Mapping[str, str]
    """A regular expression for each type of the user's own."""
    deny: Sequence[str]
    allow: Sequence[str]
    organisations: Sequence[str] = ()
    """Ids that look like a person's and are none."""
