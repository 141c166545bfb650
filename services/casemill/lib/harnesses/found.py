"""What every reader gives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from casemill.lib.errors import TooLarge
from casemill_contracts.results import MOST_RESULTS


class Found(NamedTuple):
    """One attempt of one configuration at one case."""

    place: str
    """Where it is in its file, for an error."""
    fields: Mapping[str, Any]
    """By the names of a `ResultRecord`. A status that is no outcome outranks any score."""
    columns: Mapping[str, Any]
    """What the harness wrote, for `--map`."""
    scores: Mapping[str, Any] = {}
    """By name, where one of them has to say whether it passed."""


def check_size(results: int, path: object) -> None:
    if results > MOST_RESULTS:
        raise TooLarge(f"{path} has more than {MOST_RESULTS:,} results. Keep only the two configurations.")
