"""What is known about each case, and what of it counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from casemill.lib.stats.paired import Pairs
from casemill_contracts.policy import Policy


@dataclass(frozen=True, slots=True)
class Attempt:
    status: str
    critical: bool = False
    """Whether this is a critical failure."""
    latency_ms: float | None = None
    cost: float | None = None
    handoff: bool | None = None
    cause: str = ""
    """The stage that its failure is put down to."""
    measures: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Case:
    case_id: str
    baseline: tuple[Attempt, ...]
    candidate: tuple[Attempt, ...]
    group: str = ""
    """Empty for a case that stands alone."""
    slices: tuple[str, ...] = ()
    high_risk: bool = False
    critical: bool = False
    """Whether a failure here would be critical, so that the case must not go untested."""
    weight: float | None = None
    sample_id: str = ""
    tenant: str = ""
    rag: bool = False
    change: str = ""
    """How a synthetic case differs from its parent. Empty for any other."""
    parent_id: str = ""

    @property
    def unit(self) -> tuple[str, str]:
        """What is independent: the group, or else the case."""
        return (self.group, "" if self.group else self.case_id)


class Scored(NamedTuple):
    """A case under a policy. A score is the share of attempts that passed, or None without evidence."""

    case: Case
    baseline: float | None
    candidate: float | None
    covered: float
    """The share of its attempts that were graded, on the side that has fewer."""

    @property
    def pair(self) -> Pairs | None:
        """What one attempt on each side would show on average, so repeats do not narrow an interval."""
        if self.baseline is None or self.candidate is None:
            return None
        return Pairs(1, self.candidate * (1 - self.baseline), self.baseline * (1 - self.candidate))


def score(case: Case, policy: Policy, compared: bool) -> Scored:
    all_of = policy.high_risk_repeats if case.high_risk else None
    candidate, covered = _side(case.candidate, policy.count_as_failed, all_of)
    if not compared:
        return Scored(case, None, candidate, covered)
    # A baseline that breaks must not hand the candidate gains, so its faults never count as failures.
    # One attempt is enough for it: recorded answers have no more.
    baseline, baseline_covered = _side(case.baseline, (), all_of and 1)
    # Production never answered a synthetic case, and without a margin no rule needs the baseline.
    alone = case.change or policy.margin is None
    return Scored(case, baseline, candidate, covered if alone else min(covered, baseline_covered))


def _side(
    attempts: Sequence[Attempt], as_failed: Sequence[str], all_of: int | None
) -> tuple[float | None, float]:
    passed = sum(attempt.status == "passed" for attempt in attempts)
    failed = sum(attempt.status in ("failed", *as_failed) for attempt in attempts)
    if all_of and failed:
        return 0.0, 1.0
    if passed + failed < (max(all_of, len(attempts)) if all_of else 1):
        return None, 0.0
    return passed / (passed + failed), (passed + failed) / len(attempts)
