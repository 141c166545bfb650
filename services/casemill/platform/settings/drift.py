from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, HttpUrl, Secret, SecretStr, StringConstraints, model_validator

from casemill.platform.settings.section import Section
from casemill_contracts.base import ONE_OR_MORE
from casemill_contracts.duration import Duration, between

WEBHOOK = "webhook"
"""The name of the receiver that `webhook_url` sets."""
OWN_LABELS = ("alertname", "alert_id", "severity", "origin", "app", "test")

_Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$")]
_Label = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]
_Text = Annotated[str, Field(min_length=1, max_length=200)]


class ReceiverSettings(Section):
    """`docs/reference/paging.md` explains these."""

    alertmanager: Annotated[tuple[SecretStr, ...], ONE_OR_MORE, Field(max_length=10)] = ()
    webhook: SecretStr | None = None
    url: SecretStr | None = None
    token: SecretStr | None = None
    labels: dict[_Label, _Text] = {}
    apps: Annotated[tuple[_Text, ...], ONE_OR_MORE] = ()
    min_severity: Literal["warn", "page"] | None = None
    imports: bool = False

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(map(bool, (self.alertmanager, self.webhook, self.url))) != 1:
            raise ValueError("give exactly one of alertmanager, webhook and url")
        if self.url and (self.token or self.labels):
            raise ValueError("token and labels are for alertmanager and webhook; a url holds its own secret")
        if taken := [name for name in OWN_LABELS if name in self.labels]:
            raise ValueError(f"the label {taken[0]} is Casemill's own; choose another name")
        return self


class DriftSettings(Section):
    window: Annotated[Duration, between("1s", "1d")] = timedelta(hours=1)
    """The length of the time windows that are checked for drift. Changing it starts a new history."""
    attributes: Annotated[tuple[str, ...], Field(max_length=8)] = ()
    """Request attributes to slice by, besides application, model, prompt version, language, tenant and tool."""
    max_slices: Annotated[int, Field(ge=1, le=100)] = 20
    """How many of a dimension's busiest values are watched in each window. The rest count in all traffic."""
    webhook_url: Secret[HttpUrl] | None = None
    """Where alerts are posted, in the format of Alertmanager's webhook."""
    webhook_token: SecretStr | None = None
    """Sent to the webhook as `Authorization: Bearer`."""
    receivers: Annotated[dict[_Name, ReceiverSettings], Field(max_length=100)] = {}
    """Where alerts are sent, by name: Alertmanager, webhooks, chat and e-mail. See [paging](paging.md)."""

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if self.webhook_url and WEBHOOK in self.receivers:
            raise ValueError(f"webhook_url is the receiver named {WEBHOOK}; give the other another name")
        return self
