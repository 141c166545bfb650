"""Reading an engine file."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from casemill.lib.errors import BadInput, explain
from casemill.lib.files.yaml_keys import read_keys

if TYPE_CHECKING:
    from casemill_contracts.engine import Engine


def read_engine(path: Path) -> "Engine":
    from pydantic import ValidationError

    from casemill_contracts.engine import Engine

    keys = read_keys(path, "engine", "base_url: http://127.0.0.1:8080/v1", as_typed=("model", "name"))
    try:
        if isinstance(agent := keys.get("agent"), dict):
            keys["agent"] = _located(agent, path.parent)
        return Engine.model_validate(keys)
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
