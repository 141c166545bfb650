"""Sending traffic, and importing files."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.base import IF_GIVEN
from casemill_contracts.chat import IF_ANY

DateOrder = Literal["day-first", "month-first"]


class NewImport(Arguments):
    files: list[Annotated[str, Field(max_length=4096)]] = Field([], max_length=100_000)
    """Only their base names are kept, redacted."""
    app: str | None = Field(None, max_length=512)


class OpenedImport(Reply):
    import_id: str


class WhichImport(Arguments):
    import_id: str | None = Field(None, max_length=64)
    """Without it, all that a token sends until it next closes is one import."""


class ImportOptions(WhichImport):
    app: str | None = Field(None, max_length=512)
    """The application, for records that name none."""
    dates: DateOrder | None = None
    first: int = Field(1, ge=1)
    """The first row's position in its file."""


class RefusedRecord(Reply):
    position: int
    reason: str


class IngestReceipt(Reply):
    error: Annotated[str | None, IF_GIVEN] = None
    """Only in a 400 or a 409, when nothing was taken."""
    accepted: int
    repeated: int
    """How many of the accepted records were already stored."""
    rejected: list[RefusedRecord]
    conflicts: list[RefusedRecord]
    dropped: list[RefusedRecord] = []
    """Those that were left out because they had been erased. They are not among the accepted."""
    ignored_fields: Annotated[list[str], IF_ANY] = []
    """Fields of feedback records that were not kept, because they are not known."""


class ImportReceipt(IngestReceipt):
    import_id: str


class ImportClosing(Reply):
    closed: bool


class ListedImport(Reply):
    import_id: str
    started_at: datetime
    by: str
    """The name of its token. It is empty for what was imported before imports had ids."""
    files: tuple[str, ...]
    app: str
    """The applications of its requests, with commas between them."""
    requests: int
    feedback: int
    """Both include what it repeated or added to. Once it is undone, they are what it had."""
    state: Literal["open", "imported", "undoing", "undone"]
    """An import that is `open` is running, or was interrupted."""
    undone_by: str | None = None
    undone_at: datetime | None = None


class UndoOrder(Arguments):
    discard_work: bool = False
    """Without it, an undo that would lose people's work is refused."""


class UndoEffect(Reply):
    """What undoing an import removes."""

    requests: int = 0
    feedback: int = 0
    samples: int = 0
    alerts: int = 0
    """Later imports' too, if they are not found again without it. Until it is `undone`, the most that can go."""
    work: dict[str, int] = {}
    """People's work, by kind: `labels`, `cases`, `snapshots` that lose cases, `replay_results`,
    `corpus_passages`, `alert_decisions` and `pins`."""
    kept_requests: int = 0
    """Its requests that stay, because live traffic or another import brought them too."""
    shared_with: list[str] = []
    """Those other imports."""


class UndoReceipt(UndoEffect):
    import_id: str
    state: Literal["preview", "undoing", "undone"]
    undone_at: datetime | None = None
