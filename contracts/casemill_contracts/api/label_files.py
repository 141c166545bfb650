"""Labels and tasks on their way to and from files and Label Studio."""

from collections.abc import Collection
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from casemill_contracts.api.assembly import CheckedSelection
from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.api.labels import Annotator, LabelChange, LabelFacts, LabelSource
from casemill_contracts.api.leases import TaskText

MAX_IMPORT_ROWS = 5000
MAX_SHEET_ROWS = 20_000
"""In an exported workbook, and in an upload."""
PRIVACY = "privacy"
"""In place of a label, it flags personal data."""
ExportFormat = Literal["jsonl", "csv", "xlsx"]


class LabelExport(CheckedSelection):
    """The labels of the selected requests."""

    format: ExportFormat = "jsonl"
    accepted: bool = False
    """Only each task's final label."""
    conversation: bool = False
    """Whether a sheet has a column for what was labelled."""

    @model_validator(mode="after")
    def _only_sheets_have_conversations(self) -> Self:
        if self.conversation and self.format == "jsonl":
            raise ValueError("only the formats csv and xlsx have a column for the conversation")
        return self


class ExportedLabel(LabelFacts):
    """A label in the form that an import reads. That of a replay output has the output's id as `sample_id`."""

    accepted: bool
    """Whether this is the label that its task was accepted with."""


class LabelOptions(Arguments):
    annotator: str | None = None
    """For rows that name none."""
    source: LabelSource | None = None
    """For rows that name none; otherwise they are `human`."""
    replace: bool = False
    """Whether a changed row revises its annotator's earlier label, or is refused."""

    def defaults(self) -> dict[str, str]:
        return self.model_dump(include={"annotator", "source"}, exclude_none=True)


class LabelImport(LabelOptions):
    rows: list[dict[str, Any]] = Field(max_length=MAX_IMPORT_ROWS)


class ImportedLabel(Reply):
    status: LabelChange | Literal["flagged", "empty", "refused"]
    reason: str = ""
    """Why it was refused. It never quotes the row."""
    redacted: bool = False
    """Whether its correction, checks or note lost personal data before they were stored."""


class ImportedRow(ImportedLabel):
    row: int
    """As a spreadsheet numbers it. In JSON Lines, its line."""
    line: int
    """Where it starts in a text file. A cell may have many lines."""


class OutOfOrder(Reply):
    """How far labels stray from the random order, which the quality estimate needs."""

    gaps: int
    """Samples that were passed over."""
    ahead: int
    """Labels that do not count until labeling has come as far as them."""

    @classmethod
    def total(cls, frames: Collection["OutOfOrder"]) -> Self:
        return cls(gaps=sum(each.gaps for each in frames), ahead=sum(each.ahead for each in frames))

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
        said += ["The queue follows that order, and so does a sheet without a filter."] * bool(said)
        said += ["With several queues, labels wait for the one that is furthest behind."] * bool(self.ahead)
        return " ".join(said)


class ImportedLabels(Reply):
    rows: list[ImportedLabel]
    """One for each row, in order."""
    frames: dict[str, OutOfOrder]
    """The frames that drew these samples, by their ids, as they stand after the import."""


class ImportedFile(Reply):
    rows: list[ImportedRow]
    frames: dict[str, OutOfOrder]
    """The frames that drew these samples, by their ids, as they stand after the import."""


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


class TaskChoice(CheckedSelection):
    """The waiting tasks of the selected requests."""

    limit: int | None = Field(None, ge=1)
    """Only the first of them."""
    annotator: Annotator | None = None
    """Only those of this person's queues that they have neither labelled nor skipped."""


class TaskExport(TaskChoice):
    format: ExportFormat = "jsonl"


class TaskPlan(Reply):
    tasks: int
    waiting: int
    """All waiting tasks, chosen or not."""
    out_of_order: OutOfOrder
    """What labeling exactly these tasks would add."""
    unlabelled_strata: int
    """Those of their frames that a filter would leave without any label."""

    @property
    def advice(self) -> str:
        """Empty if there is nothing to say."""
        gaps, ahead, strata = self.out_of_order.gaps, self.out_of_order.ahead, self.unlabelled_strata
        effects = (
            (gaps, "passes over {} in the random order", "sample", "samples"),
            (strata, "leaves {} without a label", "stratum", "strata"),
            (ahead, "gives {} too far ahead to count yet", "label", "labels"),
        )
        said = [text.format(f"{n:,} {one if n == 1 else many}") for n, text, one, many in effects if n]
        return (
            f"Labeling only these tasks {' and '.join(said)}. The quality interval stays wide, and there may "
            "be no estimate, until the others are labelled in the queue or in a sheet without a filter."
        ) * bool(said)


class ExportedTask(TaskText):
    """Its last two fields are there to be filled in."""

    guideline_version: str
    label: None = None
    annotator: None = None
