"""Model judges and their jobs."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.api.judge_reports import JobReport
from casemill_contracts.api.labels import LabelSource
from casemill_contracts.base import FIRST, Contract
from casemill_contracts.columns import Dimension
from casemill_contracts.judge import JudgeFile, JudgeTrust
from casemill_contracts.outputs import Grade
from casemill_contracts.policy import Share

MOST_SUBJECTS = 10_000
JobKind = Literal["calibrate", "bridge", "compare", "score"]
JobState = Literal["running", "watching", "completed", "failed", "stopped"]


class QuestionForm(Contract):
    """One kind of question, as a version puts it: the whole system prompt, and the schema of the reply."""

    prompt: str
    reply_schema: dict[str, JsonValue]


class JudgeVersion(Reply):
    """One version of a judge, in full."""

    judge_id: str
    name: str
    version: int
    file: JudgeFile
    rubric: QuestionForm
    pairwise: QuestionForm
    added_by: str
    added_at: datetime
    """The version that was added last is the one that the bare name means."""

    @property
    def title(self) -> str:
        return f"{self.name}@{self.version}"


class ListedJudge(JudgeTrust, Reply):
    model: str
    current: bool
    """Whether the bare name means this version."""
    calibrated: bool
    name: Annotated[str, FIRST]
    version: int
    added_by: str
    added_at: datetime


class NewJob(Arguments):
    kind: JobKind
    judge: str
    earlier: str | None = None
    """For a bridge. By default, the version before."""
    run_id: str = ""
    """For a comparison."""
    source: LabelSource | None = None
    """Whose labels to compare with. By default people's, if there are any."""
    most: int = Field(2000, ge=1, le=MOST_SUBJECTS)
    share: Annotated[Share, Field(gt=0)] = 0.1
    """For scoring traffic."""


class JobFacts(Reply):
    job_id: str
    kind: JobKind
    judge_id: str
    earlier_id: str = ""
    """The version that a bridge starts from."""
    run_id: str = ""
    source: LabelSource = "human"
    """Whose labels the judge is compared with."""
    most: int
    """The most subjects in all; when scoring traffic, in each sampling window."""
    share: float = 0
    state: JobState = "running"
    """A job that scores traffic is `watching` while no frame waits for it."""
    ended: bool = False
    """An ending outranks the progress that a worker reports after it."""
    done: int = 0
    planned: int = 0
    problem: str = ""
    report: JobReport | None = None
    created_by: str
    created_at: datetime
    at: datetime


class JudgeJob(JobFacts):
    """A job's progress and, once it has completed, its report."""

    judge: str
    earlier: str
    """The titles of `judge_id` and `earlier_id`."""


class Opinion(Reply):
    """What a job's judge made of one subject, beside what it is compared with."""

    job_id: Dimension
    subject_id: str
    sample_id: str = ""
    case_id: str = ""
    tenant: Dimension = ""
    verdict: Dimension
    against: Dimension = ""
    """The label, or in a bridge the earlier version's verdict."""
    grades: tuple[Grade, ...] = ()
    at: datetime
