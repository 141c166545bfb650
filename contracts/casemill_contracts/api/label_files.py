"""Labels and tasks on their way to and from files and Label Studio."""

from typing import Any, Literal

from pydantic import (
    Field,
)

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.api.labels import LabelChange, LabelFacts, LabelSource
from casemill_contracts.api.leases import TaskText
from casemill_contracts.conditions import Where

MAX_IMPORT_ROWS = 5000
ExportFormat = Literal["jsonl", "csv"]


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


class TaskExport(Arguments):
    format: ExportFormat = "jsonl"
    limit: int | None = Field(None, ge=1)


class ExportedTask(TaskText):
    """Its last two fields are there to be filled in."""

    guideline_version: str
    label: None = None
    annotator: None = None
