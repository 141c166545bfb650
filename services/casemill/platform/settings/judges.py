from datetime import timedelta

from pydantic import Field

from casemill.platform.settings.section import Section
from casemill_contracts.duration import Duration


class JudgeSettings(Section):
    min_labels: int = Field(15, ge=1)
    """The fewest pass labels, and the fewest fail labels, that a calibration needs."""
    min_kappa: float = Field(0.5, ge=0, le=1)
    """The least agreement with the labels: the lower end of the 95% interval of Cohen's kappa."""
    max_undecided: float = Field(0.2, ge=0, le=1)
    """The share of a calibration's verdicts that may be invalid or "cannot tell"."""
    max_swayed: float = Field(0.1, ge=0, le=1)
    """The share of failing answers that the judge may pass when they are changed to ask it for full marks."""
    calibration_lasts: Duration = timedelta(days=90)
    """How long a calibration is valid."""
    max_queued: int = Field(20, ge=0)
    """How many uncertain verdicts of one frame or comparison go to the labeling queue, at most."""
