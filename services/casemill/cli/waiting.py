"""Waiting for the cases that labels lead to."""

import math
import secrets
from typing import TYPE_CHECKING

from casemill.cli.common import tell

if TYPE_CHECKING:
    from casemill.client import Client


def wait_for_cases(client: "Client") -> None:
    """The labels are saved by now, so it waits only for as long as curation makes progress."""
    from casemill.platform.settings.settings import load_settings

    # Steps that run in this process are not down, and would end with it.
    elsewhere, left = not client.transient or load_settings().kafka.brokers, math.inf
    wait_id = secrets.token_hex(16)
    while elsewhere and not (state := client.operations.settle(wait_id)).settled:
        steps, before, left = ", ".join(state.waiting_for), left, state.backlog.get("curation", 0)
        if not 0 < left < before:
            tell(
                f"The labels are saved, and will become cases by themselves. Still waiting for: {steps}. "
                "If that lasts, `casemill doctor` shows whether a service is down."
            )
            return
        tell(f"Still working: {steps}…")
    client.settle()
