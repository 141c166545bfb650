"""Reading a policy file, for every command that takes `--policy`."""

from pathlib import Path
from typing import TYPE_CHECKING

from casemill.cli.yaml_keys import read_keys
from casemill.lib.errors import BadInput, explain

if TYPE_CHECKING:
    from casemill_contracts.policy import Policy


def read_policy(path: Path) -> "Policy":
    from pydantic import ValidationError

    from casemill_contracts.policy import Policy

    keys = read_keys(path, "policy", "margin: 0.05")
    try:
        return Policy.model_validate(keys)
    except ValidationError as error:
        raise BadInput(f"{path}: {explain(error.errors())}") from error
