"""Several candidates on the same cases, and the choice among them."""

from datetime import datetime
from typing import Annotated

from pydantic import Field, StringConstraints

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.report import Level, Paired, Rate, Slice, Verdict
from casemill_contracts.results import Name

MOST_CANDIDATES = 20
NONE = "none"
"""The choice that no candidate should go on."""


class Contenders(Arguments):
    run_ids: list[Name] = Field(min_length=2, max_length=MOST_CANDIDATES)
    blind: bool = False
    """Letters stand for the candidates until a choice is recorded. A blind run makes it so in any case."""


class NewChoice(Contenders):
    chosen: Name
    """A candidate's letter, name or run id, or `none`."""
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
    revision: str | None = None
    """That of the comparison that was looked at. If it has changed since, the choice is refused."""


class Entrant(Reply):
    label: str
    """A letter, which tells nothing of the run or of the order in which runs were given."""
    run_id: str | None
    candidate: str | None
    report_id: str | None
    """These three are null while the comparison is blind."""
    verdict: Verdict
    """The run's own verdict, but a PASS must also hold at the comparison's `alpha`."""


class ComparedCandidate(Entrant):
    own_verdict: Verdict
    sound: bool
    vetoes: list[str]
    """What rules it out, whatever it costs."""
    doubts: list[str]
    """What the evidence leaves open."""
    recommended: bool = False
    behind: str = ""
    """Why it is not recommended."""
    evidence_level: Level
    pass_rate: Rate | None
    paired: Paired | None
    critical: int
    cost_per_correct: float | None
    p95_latency_ms: float | None
    handoff_rate: float | None
    slices: tuple[Slice, ...]


class ChoiceEntrant(Entrant):
    why_lost: str
    """Empty for the one that was chosen."""


class CandidateChoice(Reply):
    choice_id: str
    comparison_id: str
    snapshot_id: str
    chosen: str
    """The letter of one of the `candidates`, or `none`."""
    candidates: tuple[ChoiceEntrant, ...]
    reason: str
    blind: bool
    """Whether the comparison hid the names when this was chosen."""
    by: str
    at: datetime

    @property
    def winner(self) -> ChoiceEntrant | None:
        return next((each for each in self.candidates if each.label == self.chosen), None)


class CandidateComparison(Reply):
    comparison_id: str
    """The same for the same runs, in any order."""
    revision: str
    set: str
    snapshot_id: str
    cases: int
    policy_hash: str
    alpha: float
    """The policy's, shared among its looks and the candidates. The intervals are at this level."""
    blind: bool
    candidates: list[ComparedCandidate]
    """The best first."""
    baseline: str | None
    baseline_cost_per_correct: float | None
    """What the candidates were compared with, and its cost in the first run. A blind comparison has no name here."""
    notes: list[str]
    choices: list[CandidateChoice]
    """The newest first. It stands, and the others are its history."""


class GridCell(Reply):
    passed: float | None
    """The share of its attempts that passed, or null without a graded result."""
    statuses: tuple[str, ...]
    critical: bool


class GridRow(Reply):
    case_id: str
    slices: tuple[str, ...]
    cells: dict[str, GridCell]
    """By the candidates' letters."""

    @property
    def differs(self) -> bool:
        return len({cell.passed for cell in self.cells.values()}) > 1
