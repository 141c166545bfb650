"""Erasing a person's data."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from casemill_contracts.api.base import Arguments, Reply

ErasureScope = Literal["request", "session", "user", "case"]


class ErasureSubject(Arguments):
    scope: ErasureScope
    id: str = Field(min_length=1, max_length=1000)
    """As the application sent it. It travels in the body, so that no access log holds it."""
    app: str | None = None


class ErasureReceipt(Reply):
    erasure_id: str | None = None
    state: Literal["preview", "erasing", "erased", "nothing_found"]
    scope: ErasureScope
    requests: int
    rows: dict[str, int]
    label_studio_tasks: int
    """The synced copies that would be deleted, or have been. Any that remain are named in `out_of_reach`."""
    finished_at: datetime | None = None
    erased_earlier: datetime | None = None
    kept: tuple[str, ...]
    out_of_reach: list[str]
