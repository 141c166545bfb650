"""How far a report's own figures can be trusted: what is missing, and how wide its intervals are."""

from collections import Counter
from collections.abc import Iterator, Sequence

from casemill.lib.formatting.counts import counted, some_of
from casemill.lib.stats.paired import effective_size
from casemill.release.gate import figures, rules
from casemill.release.gate.evidence import Scored
from casemill.release.gate.formatting import percent
from casemill_contracts.policy import Policy
from casemill_contracts.report import Caveat, Paired, Rate, SetPart, Slice

OVERTURNED = "If the missing results had gone against the candidate, it would not meet the policy."

_STRONG_REACH = 0.05
_MODERATE_REACH = 0.2
"""How far from its estimate an interval may reach, for each level."""


def gaps(covered: float, fragile: bool, policy: Policy) -> Iterator[Caveat]:
    if covered < 1:
        detail = f"{percent(1 - covered)} of the evidence is missing." + f" {OVERTURNED}" * fragile
        weak = fragile or covered < policy.min_coverage
        yield Caveat(kind="coverage", level="weak" if weak else "moderate", detail=detail)


def partial(selection: SetPart | None) -> Iterator[Caveat]:
    if selection:
        detail = f"Only {rules.taken_text(selection)} were replayed, so the others may hide a failure."
        yield Caveat(kind="coverage", level="moderate", detail=detail)


def precision(
    cases: Sequence[Scored], pair: Paired | None, rate: Rate | None, policy: Policy
) -> Iterator[Caveat]:
    """By the intervals of the figures that decide: the difference, and the pass rate if it has a floor."""
    reaches = {}
    by_difference = pair is not None and policy.margin is not None
    if pair and by_difference:
        reaches["difference"] = max(pair.high - pair.difference, pair.difference - pair.low)
    if rate and (policy.min_pass_rate is not None or not by_difference):
        reaches["pass rate"] = max(rate.high - rate.rate, rate.rate - rate.low)
    if not reaches:
        yield Caveat(kind="coverage", level="weak", detail="No case was graded.")
        return
    groups = Counter(each.case.unit for each in cases if each.candidate is not None)
    worth = round(pair.effective_n if pair and by_difference else effective_size([*groups.values()]))
    name, reach = max(reaches.items(), key=lambda each: each[1])
    weak = worth < figures.THIN_GROUPS or reach > _MODERATE_REACH
    if weak or reach > _STRONG_REACH:
        detail = (
            f"On {counted(worth, 'independent case')}, the {name} may be off by {reach * 100:.1f} points."
        )
        yield Caveat(kind="coverage", level="weak" if weak else "moderate", detail=detail)


def thin(slices: Sequence[Slice]) -> Iterator[Caveat]:
    if names := [f"{each.name} ({_size(each)})" for each in slices if each.thin]:
        decisive = any(each.thin and each.floor is not None for each in slices)
        detail = f"Too few cases to say much about {some_of(names)}."
        yield Caveat(kind="coverage", level="moderate" if decisive else "strong", detail=detail)


def worse_topics(topics: Sequence[Slice], policy: Policy) -> Iterator[Caveat]:
    worse = [
        each.name
        for each in topics
        if each.paired and each.paired.loss > each.paired.gain and (each.p_holm or 0) <= policy.alpha_per_look
    ]
    if worse:
        detail = f"Worse beyond chance in {some_of(worse)}. A topic counts only if `slice_floors` names it."
        yield Caveat(kind="coverage", level="strong", detail=detail)


def _size(part: Slice) -> str:
    graded = part.candidate.n if part.candidate else 0
    return counted(graded, "case") + f" in {counted(part.groups, 'group')}" * (part.groups < graded)


def could_overturn(cases: Sequence[Scored], policy: Policy, compared: bool) -> bool:
    """Results go missing on hard cases more than on easy ones, so ask whether the worst would matter."""
    worst = [
        each._replace(baseline=1.0 if each.baseline is None else each.baseline, candidate=each.candidate or 0)
        for each in cases
    ]
    return _holds(cases, policy, compared) and not _holds(worst, policy, compared)


def _holds(cases: Sequence[Scored], policy: Policy, compared: bool) -> bool:
    rate = figures.rate(cases, "candidate", policy)
    floors = rules.floors(rate, figures.slices(cases, policy) if policy.has_slice_floors else [], policy)
    if rate is None or any(rule.state == "fail" for rule in floors):
        return False
    if not compared or policy.margin is None:
        return True
    return rules.paired_state(figures.paired(cases, policy), policy.margin) == "pass"
