"""Rules that are broken for good: they would fail even if every missing result favoured the candidate."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from casemill.lib.formatting.counts import some_of
from casemill.lib.stats.paired import INTERVALS, Pairs, total
from casemill.release.gate import figures, rules
from casemill.release.gate.evidence import Attempt, Case, Scored, score
from casemill_contracts.policy import Policy
from casemill_contracts.report import Rule

_PASSED, _FAILED = Attempt("passed"), Attempt("failed")
_ASKED_AGAIN = ("missing", "skipped", "timeout", "infra_failed")
"""A run that goes on, or is resumed, may yet replace these."""


def can_only_fail(cases: Sequence[Case], policy: Policy) -> bool:
    """Whether every way of answering what the run still owes ends in FAIL."""
    now = [score(case, policy, compared=True) for case in cases]
    if any(rule.state == "fail" for rule in rules.vetoes(now, policy)):
        return True
    if not any(_broken(now, policy)):
        return False
    # Gaps that no call can fill may leave the run INCOMPLETE instead.
    answered = _at_best(now, policy, lambda status: status in _ASKED_AGAIN)
    parts = ([each.covered for each in answered if bool(each.case.change) == made] for made in (False, True))
    covered = all(round(sum(part) / len(part), 10) >= policy.min_coverage for part in parts if part)
    return covered and not rules.untested(answered)


def beyond_recovery(cases: Sequence[Scored], policy: Policy) -> Iterator[Rule]:
    """For a run that was stopped early, whose gaps would otherwise make it INCOMPLETE."""
    if names := list(_broken(cases, policy)):
        detail = f"Whatever the missing results are, the candidate fails: {some_of(names)}."
        yield Rule(name=rules.BEYOND_RECOVERY, state="fail", detail=detail)


def _broken(cases: Sequence[Scored], policy: Policy) -> Iterator[str]:
    real = [each for each in cases if not each.case.change]
    best = _at_best(real, policy, lambda status: True)
    if failing := _failed_floors(best, policy):
        # Only a slice that is large enough already is sure to be judged.
        yield from sorted(failing & _failed_floors(real, policy))
    if policy.margin is not None and _is_surely_worse(best, policy.margin, policy):
        yield rules.NON_INFERIORITY


def _at_best(cases: Sequence[Scored], policy: Policy, is_open: Callable[[str], bool]) -> list[Scored]:
    def filled(attempts: Sequence[Attempt], best: Attempt, as_failed: Sequence[str]) -> tuple[Attempt, ...]:
        graded = ("passed", "failed", *as_failed)
        return tuple(best if e.status not in graded and is_open(e.status) else e for e in attempts)

    def at_best(case: Case) -> Case:
        if not case.candidate and is_open("erased"):
            return replace(case, baseline=(_FAILED,), candidate=(_PASSED,))
        candidate = filled(case.candidate, _PASSED, policy.count_as_failed)
        return replace(case, baseline=filled(case.baseline, _FAILED, ()), candidate=candidate)

    return [score(at_best(each.case), policy, compared=True) for each in cases]


def _failed_floors(cases: Sequence[Scored], policy: Policy) -> set[str]:
    slices = figures.slices(cases, policy) if policy.has_slice_floors else []
    floors = rules.floors(figures.rate(cases, "candidate", policy), slices, policy)
    return {rule.name for rule in floors if rule.state == "fail"}


def _is_surely_worse(best: Sequence[Scored], margin: float, policy: Policy) -> bool:
    """The paired rule fails if its interval lies below zero and reaches below the margin.

    Results that favour the candidate can still narrow the interval, so this takes the widest that any could
    give: every group counts as the largest, and the differences are rare among very many cases.
    """
    pooled = total([pair for each in best if (pair := each.pair)])
    if not pooled.n or pooled.difference >= -margin:
        return False
    largest = max(Counter(each.case.unit for each in best).values())
    widest = Pairs(pooled.n * 100, pooled.gain / largest, pooled.loss / largest)
    return INTERVALS[policy.interval](widest, policy.alpha_per_look).high < 0
