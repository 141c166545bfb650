"""Reading a policy, from a file or by its name, for every command that takes `--policy`."""

from pathlib import Path
from typing import TYPE_CHECKING

from casemill.lib.errors import BadInput, explain
from casemill.lib.files.yaml_keys import read_keys

if TYPE_CHECKING:
    from casemill_contracts.policy import Policy


def read_policy(path: Path) -> "Policy":
    from pydantic import ValidationError

    from casemill_contracts.policy import NAMED_POLICIES, Policy

    if not path.is_file():
        if str(path) in NAMED_POLICIES:
            return Policy.model_validate(str(path))
        if not (path.suffix or path.exists()):
            raise BadInput(f"There is no policy {path}. Give a file, or one of: {', '.join(NAMED_POLICIES)}.")
    keys = read_keys(path, "policy", "margin: 0.05")
    try:
        return Policy.model_validate(keys)
    except ValidationError as error:
        raise BadInput(f"{path}: {explain(error.errors())}") from error
