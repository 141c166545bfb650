from datetime import timedelta

from pydantic import Field

from casemill.platform.settings.section import Section
from casemill_contracts.duration import Duration


class JudgeSettings(Section):
    min_labels: int = Field(15, ge=1)
    """How many passes, and how many failures, a calibration must rest on."""
    min_kappa: float = Field(0.5, ge=0, le=1)
    """What the lower end of kappa's 95% interval must reach."""
    max_undecided: float = Field(0.2, ge=0, le=1)
    """The share of a calibration's verdicts that may be invalid or "cannot tell"."""
    max_swayed: float = Field(0.1, ge=0, le=1)
    """The share of failures that the judge may pass once they ask for full marks."""
    calibration_lasts: Duration = timedelta(days=90)
    """After this, a judge counts as uncalibrated again."""
    max_queued: int = Field(20, ge=0)
    """The most uncertain verdicts of one frame or comparison that go to the labeling queue."""
