"""Reading a policy file, for every command that takes `--policy`."""

from pathlib import Path
from typing import Any

from casemill.cli.yaml_keys import read_keys
from casemill.lib.errors import BadInput, explain


def read_policy(path: Path) -> dict[str, Any]:
    """The keys that the file sets, checked, and ready to be sent as JSON."""
    from pydantic import ValidationError

    from casemill_contracts.policy import Policy

    keys = read_keys(path, "policy", "margin: 0.05")
    try:
        return Policy.model_validate(keys).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        raise BadInput(f"{path}: {explain(error.errors())}") from error
