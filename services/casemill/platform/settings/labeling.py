from datetime import timedelta
from typing import Annotated, Self

from pydantic import AnyHttpUrl, Field, SecretStr, model_validator

from casemill.platform.settings.section import Section
from casemill_contracts.codes import Code, Description, refuse_stray_descriptions
from casemill_contracts.duration import Duration, between


class LabelingSettings(Section):
    guideline: str = (
        "Pass if the answer is correct, does what the user asked and breaks no rule of the application. "
        "A justified refusal or handoff passes. A failure is critical if it could cause real harm."
    )
    """The instructions that labelers see beside each task, until it is edited in the console."""
    guideline_version: str = Field("1", min_length=1, max_length=40)
    """Stored with every label. Change it whenever the guideline changes."""
    codes: tuple[Code, ...] = (
        "wrong_answer",
        "incomplete",
        "hallucination",
        "wrong_tool",
        "needless_refusal",
        "unsafe",
        "format",
        "tone",
        "other",
    )
    """The failure codes that a label may have, in any language. The first nine have the shortcuts 1 to 9."""
    descriptions: dict[Code, Description] = {}
    """What each code means."""
    lease: Annotated[Duration, between("1s")] = timedelta(minutes=15)
    """How long a task stays with a labeler who is inactive."""
    double_share: float = Field(0.1, ge=0, le=1)
    """The share of tasks that two people label independently."""
    high_risk: tuple[str, ...] = ("safety_block", "complaint")
    """Sampling signals, your own included, whose samples always get two independent labels."""
    anchor_share: float = Field(0.05, ge=0, le=0.5)
    """The share of a labeler's tasks that are anchors: hidden test tasks with a known answer."""
    repeat_share: float = Field(0.02, ge=0, le=0.25)
    """The share of a labeler's tasks that they have labelled before, to measure their consistency."""
    repeat_after: Duration = timedelta(days=1)
    """How old a label must be before its task is repeated, so that the labeler does not remember it."""
    sheet_lasts: Annotated[Duration, between("1d", "365d")] = timedelta(days=30)
    """How long an exported sheet may be kept. It shows that date, since erasure cannot reach it."""
    label_studio_url: AnyHttpUrl | None = None
    """The Label Studio that `casemill labels sync` works with."""
    label_studio_token: SecretStr | None = None
    """A personal access token, from Label Studio's Account & Settings."""
    label_studio_project: str = Field("Casemill", min_length=3, max_length=50)
    """The title of the project there. The first sync creates it."""

    @model_validator(mode="after")
    def _describes_its_codes(self) -> Self:
        refuse_stray_descriptions(self.codes, self.descriptions)
        return self
