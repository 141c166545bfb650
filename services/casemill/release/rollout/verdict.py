"""Continue, promote or roll back, from sums over sessions. It may be asked at any time, and any number of times."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

from casemill.lib.formatting.changes import margin_words
from casemill.lib.formatting.counts import counted
from casemill.lib.stats.sequences import alpha_now, size_of_pair
from casemill.release.rollout import split
from casemill.release.rollout.periods import Pair, concurrent
from casemill.release.rollout.signals import LATENCY_QUANTILES, SIGNALS, margins_of
from casemill_contracts.api.rollout import CanaryAdvice, CanaryReading, MarginState, SplitProblem
from casemill_contracts.estimate import Estimate
from casemill_contracts.policy import CanaryPolicy

_TOO_WIDE = 20
"""An interval of so many times the values themselves says only that there is too little data."""
_COMMON = 0.05
"""A default margin is waited for if this share of either version's sessions has the signal."""


class Measured(NamedTuple):
    """One signal of the two versions."""

    sessions: tuple[float, float]
    """Those of production and of the canary that have it."""
    change: Callable[[float, float], Estimate | None]
    """For an alpha and a factor: the canary's value less that many times production's."""


@dataclass(frozen=True)
class SignalResult:
    difference: Estimate | None
    reading: CanaryReading
    margin: float | None
    against_margin: MarginState | None
    awaited: bool


@dataclass(frozen=True)
class CanaryJudgement:
    advice: CanaryAdvice
    findings: dict[str, SignalResult]
    split_problems: list[SplitProblem]


def judge(
    periods: Sequence[Pair],
    mixed: split.Mixed,
    policy: CanaryPolicy,
    labels: Measured | None = None,
    unattributed_errors: int = 0,
) -> CanaryJudgement:
    pair = concurrent(periods)
    old, new = (sum(period[side].sessions for period in periods) for side in (0, 1))
    problems = split.problems(pair, new, mixed, policy)
    if old and new and not pair.sessions:
        detail = "the two versions have not served sessions at the same time"
        problems.append(SplitProblem(kind="not_concurrent", detail=detail))
    measured = {name: _measured(pair, name) for name in SIGNALS} | ({"pass_rate": labels} if labels else {})
    findings = {name: _finding(name, each, pair, policy) for name, each in measured.items()}
    compared = (pair.production.sessions, pair.canary.sessions) if pair.sessions else (old, new)
    advice = _advice(compared, findings, problems, policy)
    if advice.verdict == "promote" and _could_exceed(findings["error"], pair, unattributed_errors):
        findings["error"] = replace(findings["error"], against_margin="undecided")
        reason = (
            f"{counted(unattributed_errors, 'failed request')} may be the canary's, since both versions are "
            "asked for by one model name. Send a prompt version, and recognise the release by that alone."
        )
        advice = CanaryAdvice(verdict="continue", reason=reason)
    return CanaryJudgement(advice, findings, problems)


def _could_exceed(errors: SignalResult, pair: Pair, unattributed: int) -> bool:
    """Whether the margin would be in doubt if these errors were all the canary's, and none production's."""
    if not unattributed or errors.margin is None or errors.difference is None:
        return False
    return errors.difference.high + sum(unattributed / side["error"].x for side in pair) > errors.margin


def _measured(pair: Pair, name: str) -> Measured:
    old, new = (side["latency_ms" if name in LATENCY_QUANTILES else name] for side in pair)

    def change(alpha: float, factor: float) -> Estimate | None:
        if SIGNALS[name].unit == "share":
            return new.rate_less(old, alpha)
        if name in LATENCY_QUANTILES:
            before, after = (side.latency(LATENCY_QUANTILES[name], alpha) for side in pair)
        else:
            before, after = old.mean_beside(new, alpha), new.mean_beside(old, alpha)
        if not (before and after):
            return None
        found = after.minus(Estimate(*(each * factor for each in astuple(before))))
        if found.low < 0 < found.high and found.high - found.low > _TOO_WIDE * max(before.value, after.value):
            return None
        # Weighting rounds, and a constant must not differ from itself.
        return Estimate(*(each if abs(each) > 1e-9 * before.value else 0.0 for each in astuple(found)))

    return Measured((old.groups, new.groups), change)


def _finding(name: str, measured: Measured, pair: Pair, policy: CanaryPolicy) -> SignalResult:
    signal, margins = SIGNALS[name], margins_of(policy)
    margin = margins.get(name)
    common = any(n and n >= _COMMON * side.sessions for n, side in zip(measured.sessions, pair, strict=True))
    awaited = margin is not None and (common or name in policy.margins)
    unknown = SignalResult(None, "too little data", margin, "undecided" if margin else None, awaited)
    if not all(measured.sessions):
        return unknown
    # Any one signal can roll back, so they share alpha. Promotion takes all of them, so each may use it whole.
    size = size_of_pair(*measured.sessions)
    strict, lenient = (alpha_now(size, policy.alpha / parts) for parts in (max(1, len(margins)), 1))
    if (change := measured.change(strict, 1)) is None:
        return unknown
    reading: CanaryReading = "no clear difference"
    if change.low > 0 or change.high < 0:
        reading = (
            "differs" if not signal.better else "better" if change.value * signal.better > 0 else "worse"
        )
    if margin is None:
        return SignalResult(change, reading, None, None, awaited)

    factor, allowed = (1, margin) if signal.unit == "share" else (1 + margin, 0)
    beyond = measured.change(lenient, factor) or change
    state: MarginState = "undecided"
    if (-beyond.low if signal.better > 0 else beyond.high) <= allowed:
        state = "within"
    elif reading == "worse" and -signal.better * beyond.value >= allowed:
        state = "exceeded"
    # The bound that is shown on the bad side is the one that promotion rests on.
    bad = measured.change(lenient, 1) or change
    low, high = (bad.low, change.high) if signal.better > 0 else (change.low, bad.high)
    return SignalResult(Estimate(change.value, low, high), reading, margin, state, awaited)


def _advice(
    sessions: tuple[int, int],
    findings: Mapping[str, SignalResult],
    problems: Sequence[SplitProblem],
    policy: CanaryPolicy,
) -> CanaryAdvice:
    uneven = f"The split does not look random: {'; '.join(each.detail for each in problems)}."
    if exceeded := [
        _excess(name, each) for name, each in findings.items() if each.against_margin == "exceeded"
    ]:
        return CanaryAdvice(verdict="roll_back", reason=" ".join([*exceeded, *[uneven] * bool(problems)]))
    waiting = [name for name, each in findings.items() if each.awaited and each.against_margin != "within"]
    within = [name for name, each in findings.items() if each.against_margin == "within"]
    both = f"{sessions[1]:,} sessions of the canary and {sessions[0]:,} of production"
    if problems:
        reason = uneven
    elif min(sessions) < max(1, policy.min_sessions):
        reason = f"There are {both}. Promotion takes {max(1, policy.min_sessions):,} of each."
    elif waiting:
        listed = _listed(
            [name for name in waiting if findings[name].difference], "Not yet shown to be within margin"
        )
        absent = _listed([name for name in waiting if not findings[name].difference], "Too little data")
        reason = f"Undecided after {both}.{listed}{absent}"
    elif not within:
        reason = "No signal that has a margin could be judged. Give the policy's canary section one."
    else:
        rare = [
            name for name, each in findings.items() if each.difference and each.against_margin == "undecided"
        ]
        worse = [name for name, each in findings.items() if each.reading == "worse" and each.margin is None]
        notes = _listed(rare, "Too rare to wait for") + _listed(worse, "Worse, but without a margin")
        return CanaryAdvice(
            verdict="promote", reason=f"Judged on {both}.{_listed(within, 'Within margin')}{notes}"
        )
    return CanaryAdvice(verdict="continue", reason=reason)


def _short(name: str) -> str:
    return SIGNALS[name].title.partition(",")[0]


def _listed(names: Sequence[str], heading: str) -> str:
    return f" {heading}: {', '.join(_short(name).lower() for name in names)}." if names else ""


def _excess(name: str, finding: SignalResult) -> str:
    assert finding.difference is not None
    assert finding.margin is not None
    change = finding.difference
    harm, least = abs(change.value), min(abs(change.low), abs(change.high))
    unit = SIGNALS[name].unit
    if unit == "share":
        figures = f"{harm * 100:.1f} points (at least {least * 100:.2g})"
    else:
        figures = f"{harm:,.5g}{' ms' * name.endswith('_ms')} (at least {least:,.5g})"
    return f"{_short(name)}: worse than production by {figures}; the margin is {margin_words(finding.margin, unit)}."
