"""The report's figures: rates, paired differences and slices, each with the group as its unit."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

from casemill.lib.stats.intervals import clopper_pearson
from casemill.lib.stats.paired import INTERVALS, Pairs, effective, effective_size, holm, mcnemar, total
from casemill.lib.stats.planning import MOST_CASES, detectable_effect
from casemill.release.gate.evidence import Attempt, Scored
from casemill_contracts.dimensions import is_found_topic
from casemill_contracts.policy import Policy
from casemill_contracts.report import Paired, Rate, Shortfall, Side, Slice

Which = Literal["baseline", "candidate"]

THIN_GROUPS = 30
"""With fewer, even a perfect slice leaves a failure rate of one in ten plausible."""


def rate(cases: Sequence[Scored], which: Which, policy: Policy, *, weighted: bool = False) -> Rate | None:
    groups: dict[object, float] = defaultdict(float)
    n, passed, mass = 0, 0.0, 0.0
    for each in cases:
        score, weight = getattr(each, which), each.case.weight if weighted else 1.0
        if score is not None and weight:
            groups[each.case.unit] += weight
            n, passed, mass = n + 1, passed + score, mass + score * weight
    if not n:
        return None
    share, size = min(1.0, mass / sum(groups.values())), effective_size(list(groups.values()))
    low, high = clopper_pearson(share * size, size, policy.alpha_per_look)
    return Rate(passed=passed, n=n, rate=share, low=low, high=high)


def paired(cases: Sequence[Scored], policy: Policy) -> Paired | None:
    members = defaultdict(list)
    for each in cases:
        if pair := each.pair:
            members[each.case.unit].append(pair)
    if not members:
        return None
    groups = [total(pairs) for pairs in members.values()]
    counts, worth = total(groups), effective(groups)
    low, high = INTERVALS[policy.interval](worth, policy.alpha_per_look)
    return Paired(
        n=round(counts.n),
        gain=counts.gain,
        loss=counts.loss,
        difference=counts.difference,
        low=low,
        high=high,
        groups=len(groups),
        effective_n=worth.n,
    )


def side(cases: Sequence[Scored], derived: Sequence[Scored], which: Which, policy: Policy) -> Side:
    by_case: list[Sequence[Attempt]] = [getattr(each.case, which) for each in cases]
    attempts = [attempt for some in by_case for attempt in some]
    statuses = Counter(attempt.status for attempt in attempts) + Counter(missing=by_case.count(()))
    graded = [attempt for attempt in attempts if attempt.status in ("passed", "failed")]

    def known(measure: str) -> bool:
        reported = sum(getattr(attempt, measure) is not None for attempt in graded)
        return reported > 0 and reported / len(graded) >= policy.min_coverage

    cost = sum(attempt.cost or 0 for attempt in attempts)
    priced = sum(attempt.cost is not None for attempt in attempts)
    correct = sum(attempt.status == "passed" and attempt.cost is not None for attempt in attempts)
    handoffs = [attempt.handoff for attempt in graded if attempt.handoff is not None]
    return Side(
        raw=rate(cases, which, policy),
        weighted=rate(cases, which, policy, weighted=True),
        critical=sum(any(each.critical for each in getattr(case, which)) for case, *_ in (*cases, *derived)),
        statuses=dict(sorted(statuses.items())),
        p95_latency_ms=_p95_latency(graded, statuses["timeout"]) if known("latency_ms") else None,
        cost_per_result=cost / priced if known("cost") else None,
        cost_per_correct=cost / correct if known("cost") and correct else None,
        handoff_rate=sum(handoffs) / len(handoffs) if known("handoff") else None,
    )


def _p95_latency(graded: Sequence[Attempt], timeouts: int) -> float | None:
    """By nearest rank. Timeouts rank slowest, and if the percentile falls among them it is unknown."""
    latencies = sorted(attempt.latency_ms for attempt in graded if attempt.latency_ms is not None)
    rank = math.ceil((len(latencies) + timeouts) * 95 / 100)
    return latencies[rank - 1] if rank <= len(latencies) else None


def slices(cases: Sequence[Scored], policy: Policy) -> list[Slice]:
    """Weakest first. A slice that the policy names is listed even if no case belongs to it."""
    members: dict[str, list[Scored]] = {name: [] for name in policy.slice_floors}
    for each in cases:
        for name in each.case.slices:
            if name in members or not is_found_topic(name):
                members.setdefault(name, []).append(each)
    return _measured(members, policy)


def topics(cases: Sequence[Scored], policy: Policy) -> list[Slice]:
    """They decide nothing unless the policy names them, so that finding a topic changes no verdict."""
    members: dict[str, list[Scored]] = {}
    for each in cases:
        for name in filter(is_found_topic, each.case.slices):
            members.setdefault(name, []).append(each)
    return [
        each.model_copy(update={"floor": policy.slice_floors.get(each.name)})
        for each in _measured(members, policy)
    ]


def _measured(members: Mapping[str, Sequence[Scored]], policy: Policy) -> list[Slice]:
    pairs = {name: paired(some, policy) for name, some in members.items()}
    p_values = {name: _p_value(pair) for name, pair in pairs.items() if pair}
    adjusted = dict(zip(p_values, holm(list(p_values.values())), strict=True))
    found = []
    for name, some in members.items():
        groups = len({each.case.unit for each in some if each.candidate is not None})
        found.append(
            Slice(
                name=name,
                cases=len(some),
                groups=groups,
                thin=groups < max(THIN_GROUPS, policy.min_slice_cases),
                baseline=rate(some, "baseline", policy),
                candidate=rate(some, "candidate", policy),
                floor=policy.slice_floors.get(name, policy.min_slice_pass_rate),
                paired=pairs[name],
                p_holm=adjusted.get(name),
            )
        )
    return sorted(found, key=lambda each: (each.candidate.rate if each.candidate else -1, each.name))


def _p_value(pair: Paired) -> float:
    scale = pair.effective_n / pair.n
    return mcnemar(Pairs(pair.effective_n, pair.gain * scale, pair.loss * scale))


def shortfall(pair: Paired, policy: Policy) -> Shortfall:
    # One more differing case is imagined, or a small set that shows none would promise too much.
    discordance = (pair.gain + pair.loss + 1) / (pair.n + 1)
    return Shortfall(
        detectable_effect=detectable_effect(policy, pair.effective_n, discordance),
        more_cases=_more_cases(pair, policy),
    )


def _more_cases(pair: Paired, policy: Policy) -> int | None:
    """The fewest that settle the paired rule, if they have the same gains, losses and groups in proportion."""

    def settles(more: int) -> bool:
        size = pair.effective_n * (pair.n + more) / pair.n
        scaled = Pairs(size, size * pair.gain / pair.n, size * pair.loss / pair.n)
        low, high = INTERVALS[policy.interval](scaled, policy.alpha_per_look)
        return low >= -(policy.margin or 0) or high < 0

    more = bisect_left(range(MOST_CASES), True, lo=1, key=settles)
    return more if more < MOST_CASES else None
