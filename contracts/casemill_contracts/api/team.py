"""The labeling team's guideline, and how far its people agree."""

from datetime import datetime

from casemill_contracts.api.base import Reply
from casemill_contracts.api.labels import LabelSource


class GuidelineFacts(Reply):
    version: str
    declared: str
    """The version in the settings. It differs where they changed the text or the codes, and kept the version."""
    text: str
    """Empty for a version that was replaced before guidelines were recorded."""
    codes: tuple[str, ...]
    since: datetime
    descriptions: dict[str, str] = {}
    """What each code means, for those that have a description."""


class Guideline(GuidelineFacts):
    current: bool


class AnnotatorAgreement(Reply):
    """One kappa, with its 95% interval."""

    source: LabelSource
    field: str
    statistic: str
    """`cohen`, `fleiss` or `weighted`."""
    annotators: tuple[str, str] | None
    """Null is all of them."""
    tasks: int
    observed: float
    """The raw agreement."""
    kappa: float | None
    """Null when every rating is the same, so that chance explains everything."""
    low: float | None
    high: float | None
    thin: bool
