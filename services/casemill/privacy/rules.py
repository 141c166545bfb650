"""What an installation adds to the built-in recognizers, and exempts from them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class Plugins(NamedTuple):
    """What the deep pass runs besides. `PrivacySettings` describes each."""

    countries: Sequence[str] = ()
    recognizer_files: Sequence[Path] = ()
    ner_models: Sequence[str] = ()
    ner_labels: Mapping[str, str] = {}


class Rules(NamedTuple):
    patterns: Mapping[str, str]
    """A regular expression for each type of the user's own."""
    deny: Sequence[str]
    allow: Sequence[str]
    organisations: Sequence[str] = ()
    """Ids that look like a person's and are none."""
    plugins: Plugins = Plugins()
