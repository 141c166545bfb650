from datetime import timedelta
from typing import Annotated

from pydantic import Field, HttpUrl, SecretStr

from casemill.platform.settings.section import Section
from casemill_contracts.duration import Duration


class DriftSettings(Section):
    window: Annotated[Duration, Field(ge=timedelta(seconds=1), le=timedelta(days=1))] = timedelta(hours=1)
    """How much traffic is judged at a time. Changing it starts a new history."""
    attributes: Annotated[tuple[str, ...], Field(max_length=8)] = ()
    """Request attributes to slice by, besides application, model, prompt version, language, tenant and tool."""
    max_slices: Annotated[int, Field(ge=1, le=100)] = 20
    """How many of a dimension's busiest values are watched in each window. The rest count in all traffic."""
    webhook_url: HttpUrl | None = None
    """Where alerts are posted, in the format of Alertmanager's webhook."""
    webhook_token: SecretStr | None = None
    """Sent to the webhook as `Authorization: Bearer`."""
