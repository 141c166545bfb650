"""Labels, tasks, and the leases under which tasks are labelled."""

import unicodedata
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    field_validator,
    model_validator,
)

from casemill_contracts.api.base import Arguments, OpenAiMessage, Reply
from casemill_contracts.base import FIRST, After, Contract
from casemill_contracts.chat import Retrieval
from casemill_contracts.checks import Expectation, SchemaCheck
from casemill_contracts.columns import Column, Dimension
from casemill_contracts.conditions import Where
from casemill_contracts.patterns import compiled

MAX_TEXT_CHARS = 50_000
MAX_IMPORT_ROWS = 5000
ExportFormat = Literal["jsonl", "csv"]
LabelSource = Literal["human", "simulated", "model", "rule"]
"""Who judged, in order of precedence. Labels of different sources are never pooled."""
TaskStatus = Literal[
    "created",
    "assigned",
    "in_progress",
    "submitted",
    "review_required",
    "adjudicated",
    "accepted",
    "rejected",
]
TaskAgreement = Literal["single", "agreed", "disputed", "adjudicated"]
"""One label, labels that agree, a disagreement that waits, or one that a third person decided."""
LabelChange = Literal["added", "replaced", "unchanged"]
Leak = Literal["name", "contact", "address", "identifier", "payment", "secret", "other"]
"""What a privacy flag says was seen. It is stored, so it is no free text, into which the value would be copied."""


def annotator_name(name: str) -> str:
    """One person must not count as two, however their letters, accents and spaces were typed."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


Annotator = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100),
    AfterValidator(annotator_name),
]


class Judgement(Contract):
    # People type these, and a misspelt key must not drop a critical flag unnoticed.
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    label: Literal["pass", "fail"]
    critical: bool = False
    codes: tuple[str, ...] = ()
    corrected_answer: str = Field("", max_length=MAX_TEXT_CHARS)
    note: str = Field("", max_length=MAX_TEXT_CHARS)
    checks: Expectation | None = None

    @field_validator("codes")
    @classmethod
    def _as_a_set(cls, codes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted(set(codes)))

    @field_validator("checks")
    @classmethod
    def _executable(cls, checks: Expectation | None) -> Expectation | None:
        if checks is None or checks.is_empty:
            return None
        if len(checks.model_dump_json()) > MAX_TEXT_CHARS:
            raise ValueError(f"they may have {MAX_TEXT_CHARS:,} characters in all")
        if any(check in checks.forbidden for check in checks.required):
            raise ValueError("the same check is both required and forbidden")
        for check in (*checks.required, *checks.forbidden):
            if isinstance(check, SchemaCheck):
                _require_schema(check)
            elif check.type == "regex":
                compiled(check.pattern)
            elif check.type == "python":
                raise ValueError("a label cannot hold code; an admin adds a python check to the case")
        return checks

    @model_validator(mode="after")
    def _only_failures_have_faults(self) -> Self:
        if self.label == "pass" and (self.critical or self.codes):
            raise ValueError("a pass cannot be critical or have failure codes")
        return self


def _require_schema(check: SchemaCheck) -> None:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    try:
        validator_for(check.json_schema, Draft202012Validator).check_schema(check.json_schema)
    except (SchemaError, TypeError):
        raise ValueError("a schema check does not hold a valid JSON Schema") from None


class LabelFacts(Reply):
    label_id: str
    sample_id: str
    request_id: str = ""
    annotator: str
    source: LabelSource
    deciding: bool = False
    """Given by someone who saw the other labels, to settle their disagreement."""
    guideline_version: Dimension
    label: Literal["pass", "fail"]
    critical: bool = False
    codes: tuple[str, ...] = ()
    corrected_answer: str = ""
    note: str = ""
    checks: Expectation | None = None
    at: datetime

    @property
    def passed(self) -> bool:
        return self.label == "pass"


class Label(LabelFacts):
    """One judgement by one annotator. A correction is a new revision."""

    task_id: Annotated[str, After("label_id")]
    output_id: Annotated[str, After("request_id")] = ""
    """Set if it grades a replay output. Such a label says nothing about the sample."""
    case_id: str = ""
    tenant: Dimension = ""
    turn: Annotated[int, After("source")] = 1
    """1 for the task's first annotator, 2 for the second, and so on."""
    revision: int = 1


class LabelExport(Arguments):
    format: ExportFormat = "jsonl"
    accepted: bool = False
    """Only each task's final label."""
    where: Where = ()
    """Conditions on the labelled requests."""


class ExportedLabel(LabelFacts):
    """A label in the form that an import reads. That of a replay output has the output's id as `sample_id`."""

    accepted: bool
    """Whether this is the label that its task was accepted with."""


class LabelImport(Arguments):
    rows: list[dict[str, Any]] = Field(max_length=MAX_IMPORT_ROWS)
    annotator: str | None = None
    """For rows that name none."""
    source: LabelSource | None = None
    """For rows that name none; otherwise they are `human`."""
    replace: bool = False
    """Whether a changed row revises its annotator's earlier label, or is refused."""


class ImportedLabel(Reply):
    status: LabelChange | Literal["flagged", "empty", "refused"]
    reason: str = ""
    """Why it was refused. It never quotes the row."""


class OutOfOrder(Reply):
    """How far labels stray from the random order, which the quality estimate needs."""

    gaps: int
    """Samples that were passed over."""
    ahead: int
    """Labels that do not count until labeling has come as far as them."""

    @property
    def advice(self) -> str:
        """Empty if there is nothing to say."""
        gaps = "1 sample was" if self.gaps == 1 else f"{self.gaps:,} samples were"
        ahead = "1 label is" if self.ahead == 1 else f"{self.ahead:,} labels are"
        said = [f"{gaps} passed over in the random order, which widens the quality interval."] * bool(
            self.gaps
        )
        said += [f"{ahead} too far ahead in the random order to count in the estimate yet."] * bool(
            self.ahead
        )
        return " ".join([*said, "The queue and its exported sheets follow that order."]) if said else ""


class ImportedLabels(Reply):
    rows: list[ImportedLabel]
    """One for each row, in order."""
    frames: dict[str, OutOfOrder]
    """The frames that drew these samples, by their ids, as they stand after the import."""


class GuidelineFacts(Reply):
    version: str
    declared: str
    """The version in the settings. It differs where they changed the text or the codes, and kept the version."""
    text: str
    """Empty for a version that was replaced before guidelines were recorded."""
    codes: tuple[str, ...]
    since: datetime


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


class RefusedAnnotation(Reply):
    remote_task: int
    reason: str


class LabelStudioSync(Reply):
    project_url: str
    sent: int
    deleted: int
    labels: dict[str, int]
    """The annotations, by the status that an import gave them."""
    refused: list[RefusedAnnotation]
    frames: dict[str, OutOfOrder]


class TaskFilter(Arguments):
    state: TaskStatus | None = None


class TaskSummary(Reply):
    task_id: str
    sample_id: str
    output_id: str
    request_id: str
    state: TaskStatus
    labels_needed: int
    holder: str
    created_at: datetime


class TaskFacts(Reply):
    task_id: str
    sample_id: str
    request_id: str = ""
    output_id: str = ""
    """Set if the subject is a replay output, and not the sample itself."""
    case_id: str = ""
    app: Dimension = ""
    tenant: Dimension = ""
    reason: Dimension = ""
    """Why it was queued: the purpose of a draw, or `replay`."""
    position: float = 0.0
    """Lower is served sooner: 0 to 1 along a stratum's random order, and below 0 for targeted work."""
    labels_needed: Annotated[int, Column("UInt8")] = 1
    guideline_version: Dimension = ""
    created_at: datetime

    @property
    def subject_id(self) -> str:
        return self.output_id or self.sample_id


class Transition(Reply):
    """One change of a task's state."""

    task_id: str
    version: int
    sample_id: str
    case_id: str = ""
    tenant: Dimension = ""
    state: TaskStatus
    actor: str
    reason: Dimension
    comment: str = ""
    """The actor's own words, redacted."""
    guideline_version: Dimension
    at: datetime


class ShownTask(TaskFacts):
    state: TaskStatus
    label_id: str
    """The label that stands for it so far."""
    agreement: TaskAgreement
    labels: list[Label]
    """Every revision, unless its text may no longer be shown."""
    transitions: list[Transition]


class TaskText(Reply):
    """What a labeler is shown. It says nothing of why the task was drawn, or of what others think."""

    task_id: str
    sample_id: str
    messages: tuple[OpenAiMessage, ...]
    answer_index: int | None
    tools: tuple[dict[str, JsonValue], ...]
    retrievals: tuple[Retrieval, ...]
    error_message: str | None
    passes_if: tuple[str, ...]


class TaskExport(Arguments):
    format: ExportFormat = "jsonl"
    limit: int | None = Field(None, ge=1)


class ExportedTask(TaskText):
    """Its last two fields are there to be filled in."""

    guideline_version: str
    label: None = None
    annotator: None = None


class Rejection(Arguments):
    reason: str = Field(min_length=1, max_length=1000)


def _one_on_each_line(words: Any) -> Any:
    """A form's field has them all."""
    given = [words] if isinstance(words, str) else words
    if not isinstance(given, list | tuple) or not all(isinstance(each, str) for each in given):
        return words
    lines = [line for each in given for line in each.splitlines() if line.strip()]
    # A blank phrase must not pass for none, which withdraws a sample for good.
    return lines or ([] if words == "" else given)


class PrivacyFlag(Arguments):
    kind: Leak = "other"
    words: Annotated[
        tuple[Annotated[str, Field(max_length=500)], ...],
        BeforeValidator(_one_on_each_line),
        Field(max_length=20),
    ] = ()
    """The phrases that leaked, which are never stored. Without any, the sample is withdrawn with its session."""


class TaskOutcome(Reply):
    state: TaskStatus


class FlagOutcome(TaskOutcome):
    others: list[str]
    """The other samples of its session, which are withdrawn with it."""
    leak_id: str | None = None
    """If words were flagged. Nothing is then withdrawn."""


class LeaseRequest(Arguments):
    annotator: Annotator | None = None
    """Whom an outside queue asks for, with a curator's token. By default, the token's name."""


class Lease(TaskText):
    guideline: str
    guideline_version: str
    codes: tuple[str, ...]
    """The failure codes that a label may have."""
    lease_id: Annotated[str, FIRST]
    expires_at: datetime | None


class LeaseOffer(Reply):
    lease: Lease | None
    """Null when no task waits for this annotator."""


class LeaseRenewal(Reply):
    expires_at: datetime | None


class LabelSubmitted(Reply):
    label: LabelChange


class Done(Reply):
    """The call had its effect, and there is no more to say."""
