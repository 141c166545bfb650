"""Whether sessions seem to reach the two versions at random. Each check stands repeated looks."""

from collections.abc import Iterator
from typing import NamedTuple

from casemill.lib.stats.intervals import jeffreys
from casemill.lib.stats.sequences import alpha_now, size_of_pair
from casemill.release.rollout.periods import Pair, Sums
from casemill_contracts.api.rollout import SplitProblem
from casemill_contracts.estimate import Estimate
from casemill_contracts.policy import CanaryPolicy

_TAIL = 0.002
"""For each bound of each check. A false alarm would hold up a good canary, and real ones are seldom subtle."""
_SLICES_THAT_MATTER = 0.02
"""The share of sessions that uneven slices must add up to. One pinned test account is no problem."""
_SHARE_TOLERANCE = 0.05


class Mixed(NamedTuple):
    """Sessions that saw both versions."""

    sessions: int = 0
    canary_failed: int = 0
    """Those with an error on the canary only."""
    production_failed: int = 0


def problems(pair: Pair, canary_sessions: int, mixed: Mixed, policy: CanaryPolicy) -> list[SplitProblem]:
    """`pair` holds the concurrent sessions, and `canary_sessions` counts all that saw only the canary."""
    found = list(_of_mixed(canary_sessions, mixed, policy.max_mixed))
    if pair.sessions:
        found += [*_of_slices(pair), *_of_share(pair, policy.share)]
    return found


def _share(hits: float, size: float) -> Estimate:
    return Estimate(hits / size, *jeffreys(hits, size, alpha_now(size, _TAIL)))


def _of_mixed(canary_sessions: int, mixed: Mixed, most: float) -> Iterator[SplitProblem]:
    if mixed.sessions and (share := _share(mixed.sessions, mixed.sessions + canary_sessions)).low > most:
        yield SplitProblem(
            kind="mixed",
            detail=f"{share.value:.0%} of the canary's sessions also saw production; route by session, not by request",
        )
    failed = mixed.canary_failed + mixed.production_failed
    if failed and _share(mixed.canary_failed, failed).low > 0.5:
        yield SplitProblem(
            kind="fallback",
            detail=f"{mixed.canary_failed:,} sessions failed on the canary and also saw production, "
            "so a fallback may be hiding its errors",
        )


def _of_slices(pair: Pair) -> Iterator[SplitProblem]:
    names = sorted({*pair.production.slices, *pair.canary.slices})
    size = size_of_pair(pair.production.sessions, pair.canary.sessions)
    uneven: dict[str, list[tuple[float, str]]] = {}
    for name in names:
        old, new = (_in_slice(side, name, alpha_now(size, _TAIL / len(names))) for side in pair)
        gap = new.minus(old)
        if gap.low > 0 or gap.high < 0:
            detail = (
                f"{name} has {new.value:.1%} of the canary's sessions and {old.value:.1%} of production's"
            )
            uneven.setdefault(name.partition("=")[0], []).append((abs(gap.value), detail))
    for gaps in uneven.values():
        if sum(gap for gap, _ in gaps) >= _SLICES_THAT_MATTER:
            yield SplitProblem(kind="slice", detail=max(gaps)[1])


def _in_slice(side: Sums, name: str, alpha: float) -> Estimate:
    sessions = side["sessions"]
    share, size = min(1.0, side.slices.get(name, 0) / sessions.x), sessions.x**2 / sessions.xx
    return Estimate(share, *jeffreys(share * size, size, alpha))


def _of_share(pair: Pair, expected: float | None) -> Iterator[SplitProblem]:
    if expected is None:
        return
    share, slack = _share(pair.canary.sessions, pair.sessions), _SHARE_TOLERANCE * min(expected, 1 - expected)
    if not share.low - slack <= expected <= share.high + slack:
        yield SplitProblem(
            kind="share",
            detail=f"the canary has {share.value:.1%} of sessions, and should have {expected:.1%}",
        )
