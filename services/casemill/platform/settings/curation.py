from datetime import timedelta

from pydantic import Field

from casemill.platform.settings.section import Section
from casemill_contracts.duration import Duration

MAX_DOCUMENT_CHARS = 5_000_000


class CurationSettings(Section):
    embeddings: bool = True
    """Whether to use embeddings to find reworded and translated copies of cases."""
    embedded_characters: int = Field(default=4_000_000, ge=0)
    """How many bytes of English are embedded for each corpus version, and as many of other languages. Beyond
    that, a case is compared only with the passages that share the most words with it."""
    review_after: Duration = timedelta(days=90)
    """How long after its creation a case is due for review, unless it names a date."""
    no_evaluation: tuple[str, ...] = ()
    """Tenants whose requests may not become cases."""
    no_training: tuple[str, ...] = ()
    """Tenants whose cases may not be exported for training, even with `--grant-training`."""
