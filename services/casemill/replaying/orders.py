"""From the arguments that people write to the run that they ask for."""

import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from casemill.replaying.engine_file import read_engine
from casemill.replaying.policy_file import read_policy
from casemill_contracts.api.replay import NewRun
from casemill_contracts.engine import Engine, Function
from casemill_contracts.policy import Policy

EngineSource = str | Path | dict[str, Any] | Engine
PolicySource = str | Path | dict[str, Any] | Policy


def new_run(
    case_set: str,
    candidate: EngineSource | Function,
    baseline: EngineSource | None,
    policy: PolicySource,
    folder: Path,
    options: dict[str, Any],
) -> NewRun:
    """Paths count from `folder`."""

    def engine(given: object) -> object:
        return read_engine(folder / given) if isinstance(given, str | Path) else given

    if isinstance(policy, str | Path):
        is_name = not (Path(policy).suffix or (folder / policy).exists())
        policy = read_policy(Path(policy) if is_name else folder / policy)
    sides = {"candidate": engine(candidate), "baseline": engine(baseline)}
    return NewRun.model_validate({"set": case_set, "policy": policy} | sides | options)


def function_called(name: str, folder: Path, options: dict[str, Any]) -> Function:
    """Takes `name` and `version` out of the options.

    A FAIL of one version must not count against another, so by default that is the folder's commit.
    """
    name, version = options.pop("name", name[:100]), options.pop("version", None)
    if version is None:
        with suppress(OSError):
            describe = ["git", "describe", "--always", "--dirty", "--exclude=*"]
            version = subprocess.run(describe, cwd=folder, capture_output=True, text=True).stdout.strip()
    return Function(function=name, version=version or "")
