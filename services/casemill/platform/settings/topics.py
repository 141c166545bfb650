from datetime import timedelta

from pydantic import Field

from casemill.platform.settings.section import Section
from casemill_contracts.duration import Duration
from casemill_contracts.engine import Engine


class TopicSettings(Section):
    enabled: bool = True
    """Whether to group requests into topics. That downloads an embedding model."""
    sample: int = Field(2000, ge=100, le=5000)
    """How many sessions' questions are embedded at each update."""
    every: Duration = timedelta(hours=6)
    """How often live traffic is searched for new topics."""
    namer: Engine | None = None
    """A model that names topics, as an engine file gives one: `base_url`, `model` and `api_key_env`. It reads
    only samples."""
