"""The captures of agent frameworks, with the facts that their scripts give."""

import json
from pathlib import Path

import pytest

FRAMEWORKS = Path(__file__).parent / "frameworks"


def captures():
    """The files of each trace, and its entry in `expected.json`."""
    return [
        pytest.param(
            [path.parent / name for name in (entry["file"], entry.get("logs")) if name],
            entry,
            id=f"{path.parent.name}-{entry['file'].partition('.')[0]}",
        )
        for path in sorted(FRAMEWORKS.glob("*/expected.json"))
        for entry in json.loads(path.read_bytes())
    ]
