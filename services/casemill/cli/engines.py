"""Reading an engine file."""

import shlex
from pathlib import Path
from typing import Any

from casemill.cli.yaml_keys import read_keys
from casemill.lib.errors import BadInput, explain


def read_engine(path: Path) -> dict[str, Any]:
    """The keys that the file sets, checked, and ready to be sent as JSON."""
    from pydantic import ValidationError

    from casemill_contracts.engine import Engine

    keys = read_keys(path, "engine", "base_url: http://127.0.0.1:8080/v1", as_typed=("model", "name"))
    try:
        if isinstance(agent := keys.get("agent"), dict):
            keys["agent"] = _located(agent, path.parent)
        return Engine.model_validate(keys).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        raise BadInput(f"{path}: {explain(error.errors())}") from error
    except (ValueError, TypeError) as error:
        raise BadInput(f"{path}: cannot read the agent: {error}") from error


def _located(agent: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Paths count from the engine file, and a command may be one line."""
    command, mounts = agent.get("command"), agent.get("mounts") or []
    return agent | {
        "command": shlex.split(command) if isinstance(command, str) else command,
        "directory": str((folder / agent.get("directory", ".")).resolve()),
        "mounts": [
            str((folder / each).resolve()) for each in ([mounts] if isinstance(mounts, str) else mounts)
        ],
    }
