"""The pipeline's state, its dead letters, and the checks of an installation."""

from datetime import datetime
from typing import Literal

from casemill_contracts.api.base import Reply
from casemill_contracts.columns import Dimension


class Alive(Reply):
    status: Literal["ok"] = "ok"


class Settlement(Reply):
    settled: bool
    waiting_for: list[str]
    """The steps that are behind, each with how far."""
    dead_letters: int
    backlog: dict[str, int] = {}
    """How many records each of those steps has yet to read."""


class DeadLetter(Reply):
    """Where a record is that a step could not handle, and why it failed."""

    step: Dimension
    topic: Dimension
    partition: int
    offset: int
    reason: Dimension
    """`undecodable`, or the error that the step raised: ClickHouse's name for it, or else its type."""
    at: datetime
    closed_as: Dimension = ""
    """`redriven`, `expired` or `discarded`; empty while it waits."""


class Redriven(Reply):
    redriven: int
    expired: int
    """These were no longer on their topics."""


class Discarded(Reply):
    discarded: int


class Finding(Reply):
    check: str
    state: Literal["ok", "warn", "fail"] = "ok"
    detail: str
    remedy: str = ""
