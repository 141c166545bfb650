"""The parts of a report that only some runs have: retrieval, and behaviour pairs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from casemill.lib.formatting.counts import counted, some_of
from casemill.release.gate import figures, rules
from casemill.release.gate.evidence import Attempt, Scored
from casemill.release.gate.formatting import fraction, percent
from casemill_contracts.policy import Policy
from casemill_contracts.report import Behaviour, Caveat, Change, Measure, Rag, Rate, Rule

RAG_MEASURES = ("recall", "given_recall", "precision", "citation_validity", "faithfulness")
REFUSAL_MEASURES = ("due_refusal", "over_refusal")
_MOST = 0.5


def _measure(name: str, cases: Sequence[Scored], policy: Policy, *, synthetic: bool = False) -> Measure:
    """A mean of shares. Taking them for passes and failures makes its interval conservative."""

    def mean(attempts: Sequence[Attempt]) -> float | None:
        values = [attempt.measures[name] for attempt in attempts if name in attempt.measures]
        return fmean(values) if values else None

    scored = [
        each._replace(baseline=mean(each.case.baseline), candidate=mean(each.case.candidate))
        for each in cases
    ]
    return Measure(
        name=name,
        synthetic=synthetic,
        baseline=figures.rate(scored, "baseline", policy),
        candidate=figures.rate(scored, "candidate", policy),
        paired=figures.paired([_excess(each) for each in scored], policy),
    )


def _excess(case: Scored) -> Scored:
    """Only what one side has over the other, so that equal shares are neither a gain nor a loss."""
    if case.baseline is None or case.candidate is None:
        return case
    shared = min(case.baseline, case.candidate)
    return case._replace(baseline=case.baseline - shared, candidate=case.candidate - shared)


def _measured(measures: Sequence[Measure]) -> tuple[Measure, ...]:
    return tuple(each for each in measures if each.baseline or each.candidate)


def rag(real: Sequence[Scored], policy: Policy) -> Rag | None:
    cases = [each for each in real if each.case.rag]
    if not cases:
        return None
    baseline, candidate = (
        Counter(attempt.cause for each in cases for attempt in getattr(each.case, side) if attempt.cause)
        for side in ("baseline", "candidate")
    )
    return Rag(
        cases=len(cases),
        measures=_measured([_measure(name, cases, policy) for name in RAG_MEASURES]),
        baseline_causes=dict(sorted(baseline.items())),
        candidate_causes=dict(sorted(candidate.items())),
    )


def behaviour(real: Sequence[Scored], derived: Sequence[Scored], policy: Policy) -> Behaviour | None:
    if not derived:
        return None
    passed = {each.case.case_id for each in (*real, *derived) if each.candidate == 1}
    by_change = [each._replace(case=replace(each.case, slices=(each.case.change,))) for each in derived]
    own = policy.model_copy(
        update={"slice_floors": {}, "min_slice_pass_rate": policy.min_synthetic_pass_rate}
    )
    changes = []
    for each in figures.slices(by_change, own):
        children = [c for c in derived if c.case.change == each.name and c.case.parent_id in passed]
        changes.append(Change(**dict(each), held=figures.rate(children, "candidate", policy)))
    refusals = [
        _measure(name, cases, policy, synthetic=cases is derived)
        for name in REFUSAL_MEASURES
        for cases in (real, derived)
    ]
    return Behaviour(
        cases=len(derived),
        coverage=fmean(each.covered for each in derived),
        changes=tuple(changes),
        refusals=_measured(refusals),
    )


def behaviour_rules(pairs: Behaviour | None, policy: Policy) -> Iterator[Rule]:
    least = policy.min_synthetic_pass_rate
    if pairs is None:
        if least is not None:
            detail = "The policy has a floor for synthetic cases, and there are none."
            yield Rule(name="Pair floor", state="inconclusive", detail=detail)
        return
    detail = (
        f"{percent(pairs.coverage)} of {counted(pairs.cases, 'synthetic case')} graded; "
        f"the policy needs {percent(policy.min_coverage)}."
    )
    enough = pairs.coverage >= policy.min_coverage
    yield Rule(name="Pair coverage", state="pass" if enough else "incomplete", detail=detail)
    if policy.margin is not None:
        yield from rules.regressions(pairs.changes, policy.margin, policy, "change", "Pair regressions")
    if least is not None:
        yield from (rules.floor(f"Change {each.name}", each.candidate, least) for each in pairs.changes)


def _unjudged(pairs: Behaviour | None, policy: Policy) -> list[tuple[str, Rate]]:
    """The changes with failures that no rule counts, since they have neither a baseline nor a floor."""
    if pairs is None or policy.min_synthetic_pass_rate is not None or policy.max_failed is not None:
        return []
    return [
        (each.name, each.candidate)
        for each in pairs.changes
        if each.candidate and each.candidate.rate < 1 and (policy.margin is None or each.paired is None)
    ]


def _passes(changes: Sequence[tuple[str, Rate]]) -> str:
    return some_of([f"{fraction(rate)} ({name})" for name, rate in changes])


def unjudged_rules(pairs: Behaviour | None, policy: Policy) -> Iterator[Rule]:
    """Failing most cases of a change, beyond chance, must not pass just because no rule looks."""
    if failing := [(name, rate) for name, rate in _unjudged(pairs, policy) if rate.high < _MOST]:
        detail = (
            f"The candidate passes few synthetic cases: {_passes(failing)}. "
            "Compare with an engine as the baseline, or set min_synthetic_pass_rate."
        )
        yield Rule(name="Synthetic cases", state="inconclusive", detail=detail)


def unjudged_caveats(pairs: Behaviour | None, policy: Policy) -> Iterator[Caveat]:
    if changes := _unjudged(pairs, policy):
        detail = f"Some synthetic cases fail, and have no baseline or floor. It passed {_passes(changes)}."
        yield Caveat(kind="coverage", level="moderate", detail=detail)
