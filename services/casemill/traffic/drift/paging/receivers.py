"""The receivers that the settings name, and which alerts each takes."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from pydantic import SecretStr

from casemill.lib.errors import BadInput
from casemill.platform.settings.drift import WEBHOOK, ReceiverSettings
from casemill.platform.stage import Context
from casemill_contracts.api.drift import Severity
from casemill_contracts.api.paging import ReceiverKind

_VARIABLE = re.compile(r"\$\{(\w+)\}(@?)", re.ASCII)


@dataclass(frozen=True)
class Receiver:
    name: str
    settings: ReceiverSettings
    stored_apps: frozenset[str] = frozenset()
    """`apps` as alerts may spell them, since a name that holds personal data is stored as a hash."""
    takes_older: bool = False
    """It gets every open alert, however long before it that was raised."""

    @property
    def kind(self) -> ReceiverKind:
        if self.settings.alertmanager:
            return "alertmanager"
        return "webhook" if self.settings.webhook else "message"

    @property
    def min_severity(self) -> Severity:
        """An Alertmanager's default route may wake someone."""
        return self.settings.min_severity or ("page" if self.kind == "alertmanager" else "warn")

    def why_not(self, severity: Severity, apps: Sequence[str], origin: str = "live") -> str:
        """Empty if it takes such an alert. One whose applications are not known may concern any."""
        if origin != "live" and not self.settings.imports:
            return "it does not get alerts from imports"
        if severity != "page" and self.min_severity == "page":
            return "it gets only pages"
        if apps and self.stored_apps and self.stored_apps.isdisjoint(apps):
            return f"it gets only the alerts of {', '.join(self.settings.apps)}"
        return ""

    def refusal(self, problem: str) -> BadInput:
        return BadInput(f"Bad setting in drift.receivers.{self.name}: {problem}")

    def reveal(self, secret: SecretStr) -> str:
        """With each `${NAME}` filled in from the environment."""

        def value(match: re.Match[str]) -> str:
            if not (found := os.environ.get(match[1], "").strip()):
                raise self.refusal(f"the variable {match[1]} is not set")
            return f"{quote(found, safe='')}@" if match[2] else found  # a password within an address

        return _VARIABLE.sub(value, secret.get_secret_value().strip())


def receivers(context: Context) -> list[Receiver]:
    drift, found = context.settings.drift, []
    if drift.webhook_url:
        address = SecretStr(str(drift.webhook_url.get_secret_value()))
        own = ReceiverSettings(webhook=address, token=drift.webhook_token, imports=True)
        found.append(Receiver(WEBHOOK, own, takes_older=True))
    for name, each in drift.receivers.items():
        found.append(Receiver(name, each, frozenset((*each.apps, *map(context.key.pseudonym, each.apps)))))
    return found
