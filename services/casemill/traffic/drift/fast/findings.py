"""What the fast path reports."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from casemill.traffic.drift.signals import Cell
from casemill_contracts.api.drift import RelatedMove, SignalLevel


@dataclass(frozen=True)
class Finding:
    """One incident, as far as it is known."""

    key: str
    """It stays the same, whatever else changes."""
    cell: Cell
    overlaps: tuple[str, ...]
    """For a tenant's calls of one tool, the cell has the tenant and this has the tool."""
    onset: datetime
    until: datetime
    """When the move was last seen. In the news of an ending, that is when it ended."""
    before: SignalLevel
    after: SignalLevel
    """Of a silence, these are requests an hour."""
    also: tuple[RelatedMove, ...] = ()

    @property
    def silent(self) -> bool:
        return self.cell.signal == "volume"


class FindingUpdate(NamedTuple):
    kind: Literal["started", "changed", "ended"]
    at: datetime
    finding: Finding
    why: str = ""
