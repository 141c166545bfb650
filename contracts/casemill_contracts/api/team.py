"""The labeling team: its guideline, its queues, and how well its people label."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, field_validator, model_validator

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.api.labels import Annotator, LabelSource
from casemill_contracts.codes import MAX_CODES, Code, Description, refuse_stray_descriptions
from casemill_contracts.conditions import Where, parse_condition
from casemill_contracts.dimensions import DIMENSIONS, TOPIC
from casemill_contracts.estimate import Estimate

MAX_GUIDELINE_CHARS = 20_000
MAX_TASKS_AT_ONCE = 1000
REST = "rest"
"""The queue of the tasks that no other queue's people take."""

Risk = Literal["any", "high", "normal"]
_Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class GuidelineFacts(Reply):
    version: str
    declared: str
    """The version in the settings. It differs after an edit, and where they changed and kept the version."""
    text: str
    """Empty for a version that was replaced before guidelines were recorded."""
    codes: tuple[str, ...]
    since: datetime
    descriptions: dict[str, str] = {}
    """What each code means, for those that have a description."""
    by: str = ""
    """Who made it by an edit. Empty if it came from the settings."""


class Guideline(GuidelineFacts):
    current: bool


class GuidelineEdit(Arguments):
    based_on: str = Field(max_length=40)
    """The version that was edited. It is refused if another is in force by now."""
    text: Annotated[
        str,
        StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_GUIDELINE_CHARS),
        AfterValidator(lambda text: "\n".join(text.splitlines())),
    ]
    codes: tuple[Code, ...] = Field(max_length=MAX_CODES)
    """The first nine have the keys 1 to 9."""
    descriptions: dict[Code, Description] = Field({}, max_length=MAX_CODES)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.codes)) < len(self.codes):
            raise ValueError("a code is listed twice")
        refuse_stray_descriptions(self.codes, self.descriptions)
        return self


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


class NewAnchor(Arguments):
    task: _Id
    """A task's id, or its sample's."""
    label_id: _Id | None = None
    """The accepted label that you saw. It is refused if another stands by now."""


class Retirement(Arguments):
    void: bool = False
    """It was unfair, so the answers that it got no longer count."""


class Anchor(Reply):
    task_id: str
    sample_id: str
    state: Literal["active", "paused", "retired", "void"]
    """`paused` while its label is not accepted, its text is withheld or gone, or a holdout seals it."""
    label: Literal["pass", "fail"] | None
    """The known answer, which is its task's accepted label."""
    guideline_version: str
    """Of that label."""
    answers: int
    correct: int
    by: str
    at: datetime


class ScoreFilter(Arguments):
    days: int = Field(30, ge=1, le=180)
    guideline_version: str | None = Field(None, max_length=40)
    """Only work under this version."""


class LabelerScore(Reply):
    """One labeler's figures, with 95% intervals. One that cannot be measured yet is null."""

    annotator: str
    source: LabelSource
    labels: int
    """On tasks that were not hidden ones."""
    anchors: int
    accuracy: Estimate | None
    """The share of anchors that got the known pass or fail."""
    missed: int
    """The failing anchors that were passed."""
    repeats: int
    consistency: Estimate | None
    """The share of repeats that got the labeler's own earlier pass or fail."""
    skipped: int
    """The anchors and repeats that were skipped."""
    timed: int
    seconds: Estimate | None
    """The mean time from taking a task to labeling it."""


def _queue_name(name: str) -> str:
    if not (name[:1].isalnum() and name.isprintable()) or "/" in name:
        raise ValueError("a queue's name starts with a letter or a digit, and has no slash")
    return REST if name.lower() == REST else name


class QueueEdit(Arguments):
    name: Annotated[str, StringConstraints(strip_whitespace=True, max_length=40), AfterValidator(_queue_name)]
    where: Where = ()
    """Conditions on a task's request, such as `language=zh` or `tenant=acme`."""
    risk: Risk = "any"
    """`high` is a sample with one of the signals in `labeling.high_risk`."""
    people: tuple[Annotator, ...] = Field((), max_length=500)
    width: float = Field(0.1, ge=0.01, le=0.5)
    """How wide the 95% interval of its traffic's pass rate may be: 0.1 is 10 points."""
    revision: int | None = Field(None, ge=0)
    """The one that was edited, or 0 for a new queue. It is refused if the queue has changed since."""

    @field_validator("where")
    @classmethod
    def _known_before_labeling(cls, where: tuple[str, ...]) -> tuple[str, ...]:
        conditions = set(map(parse_condition, where))
        equal = [
            (c.field, c.key) for c in conditions if c.operator == "=" and c.value != "*" and c.field != "tool"
        ]
        if len(set(equal)) < len(equal):
            raise ValueError(
                "no request has two values of one field; make a queue for each, with the same people"
            )
        if any(each.field not in (*DIMENSIONS, TOPIC, "attributes") for each in conditions):
            raise ValueError(f"a queue is chosen by {', '.join(DIMENSIONS)}, {TOPIC} or attributes.KEY")
        return where

    @model_validator(mode="after")
    def _filtered_unless_the_rest(self) -> Self:
        if (self.name == REST) == (bool(self.where) or self.risk != "any"):
            raise ValueError(
                f"every queue has a condition or a risk, except `{REST}`, which can have neither"
            )
        return self


class QueueFacts(Reply):
    name: str
    where: tuple[str, ...] = ()
    risk: Risk = "any"
    people: tuple[str, ...] = ()
    width: float = 0.1
    revision: int = 0


class QueueStatus(QueueFacts):
    unknown_people: tuple[str, ...]
    """Those of its people who have neither a token nor a label of the last 30 days."""
    unattended: bool
    """Tasks wait in `rest`, and every labeler is in another queue."""
    waiting: int
    """Its tasks that need a label."""
    labels_due: int
    """Second labels included."""
    hours: Estimate | None
    """Of one person's work on those, with a 95% interval. Null until enough labels have been timed."""
    labelled: int
    """Its random samples of the newest 30 days that have a label."""
    unlabelled: int
    labels_to_width: int | None
    """How many more random samples need a label for `width`. Null if it has none, labelled or not."""
    holds_up: int
    """How many labels from other queues will count in the estimate only once this one has caught up."""


class UnsettledTask(Reply):
    """A task that has one label and waits for a second."""

    task_id: str
    sample_id: str
    output_id: str
    request_id: str
    label_id: str
    annotator: str
    source: LabelSource
    label: Literal["pass", "fail"]
    cause: Literal["high_risk", "double_share", "program"]
    why: str
    """The cause in words."""
    others: int
    """How many others could give the second label: those who have labelled in 30 days, or are in its queue."""

    @property
    def is_stuck(self) -> bool:
        return not self.others and self.cause != "program"


class SettlingOrder(Arguments):
    tasks: tuple[_Id, ...] = Field(min_length=1, max_length=MAX_TASKS_AT_ONCE)
    """Tasks' ids, or their samples'."""
    label_ids: tuple[_Id, ...] | None = Field(None, max_length=MAX_TASKS_AT_ONCE)
    """The labels that you saw. It is refused if a task has another by now."""


class Settled(Reply):
    settled: int
    already: int
    """How many were accepted before."""
