"""Sending traffic, and importing files."""

from typing import Literal

from pydantic import Field

from casemill_contracts.api.base import Arguments, Reply

DateOrder = Literal["day-first", "month-first"]


class ImportOptions(Arguments):
    app: str | None = Field(None, max_length=512)
    """The application, for records that name none."""
    dates: DateOrder | None = None
    first: int = Field(1, ge=1)
    """The first row's position in its file."""


class RefusedRecord(Reply):
    position: int
    reason: str


class IngestReceipt(Reply):
    error: str | None = Field(None, exclude_if=lambda error: error is None)
    """Only in a 400 or a 409, when nothing was taken."""
    accepted: int
    repeated: int
    """How many of the accepted records were already stored."""
    rejected: list[RefusedRecord]
    conflicts: list[RefusedRecord]
    dropped: list[RefusedRecord] = []
    """Those that were left out because they had been erased. They are not among the accepted."""
    ignored_fields: list[str] = Field([], exclude_if=lambda names: not names)
    """Fields of feedback records that were not kept, because they are not known."""


class ImportClosing(Reply):
    closed: bool
