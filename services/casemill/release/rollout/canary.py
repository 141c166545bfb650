"""A canary beside the version in production, and beside what its offline report predicted."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import get_args

from casemill.lib.errors import Conflict
from casemill.lib.stats.clustered import ALPHA, Moments
from casemill.lib.stats.intervals import clopper_pearson
from casemill.lib.stats.stratified import UNKNOWN, Part, Rate, combine, despite_gaps
from casemill.platform.db.store import Store
from casemill.release.gate.public import find_report
from casemill.release.rollout import citing
from casemill.release.rollout.arms import Arm, Drawn
from casemill.release.rollout.lifecycle import in_production
from casemill.release.rollout.periods import Pair, Sums, total
from casemill.release.rollout.signals import LATENCY_QUANTILES, SIGNALS
from casemill.release.rollout.tables import Release
from casemill.release.rollout.verdict import Measured, SignalResult, judge
from casemill.traffic.drift.public import open_alerts
from casemill_contracts.api.labels import LabelSource
from casemill_contracts.api.rollout import CanaryComparison, CanaryLine, SessionEstimate
from casemill_contracts.estimate import Estimate
from casemill_contracts.report import Side

_FEWEST_IN_THE_TAIL = 3.6
"""Sessions that are expected above a quantile. With fewer, even the slowest is no upper bound for it."""


def compare(
    store: Store, releases: Mapping[str, Release], release: Release, now: datetime, share: float | None = None
) -> CanaryComparison:
    """`share` is what the canary should get of all sessions, in place of the policy's."""
    if not (moves := release.canary_moves):
        raise Conflict(
            f"{release.name} has not been a canary. `casemill release move {release.name} canary` records that."
        )
    since = moves[0].at
    until = next((move.at for move in release.moves if move.number > moves[-1].number), now)
    old, cited = in_production(releases, release.app, since), find_report(store, moves[-1].report_hash)
    arms = [Arm(store, release, old, is_new, since, until) for is_new in (False, True)]
    old_engine = citing.engine(store, cited, "baseline")
    if old:
        old_engine = citing.engine(store, find_report(store, old.moves[0].report_hash), "candidate")
    slices, mixed = arms[0].slices(), arms[0].mixed()
    sums = (
        arms[0].periods(old_engine, slices),
        arms[1].periods(citing.engine(store, cited, "candidate"), slices),
    )
    periods = [Pair(*(side.get(at) or Sums() for side in sums)) for at in sorted({*sums[0], *sums[1]})]
    drawn = [arm.drawn() for arm in arms]
    sources = {each.source for rows in drawn for each in rows}
    source = next((each for each in get_args(LabelSource) if each in sources), None)
    drawn = [arm.in_turn(rows, source) if source else rows for arm, rows in zip(arms, drawn, strict=True)]
    totals = [total(side.values()) for side in sums]
    before, after = (
        _figures(arm, whole) | {"pass_rate": pass_rate(rows, source)}
        for arm, whole, rows in zip(arms, totals, drawn, strict=True)
    )
    policy = cited.report.policy.canary
    policy = policy.model_copy(update={"share": share or policy.share})
    judged = judge(periods, mixed, policy, _labels(drawn, source), arms[0].unattributed_errors())
    offline = _offline(cited.report.baseline), _offline(cited.report.candidate)
    lines = [
        _line(name, before.get(name), after.get(name), finding, *(each.get(name) for each in offline))
        for name, finding in judged.findings.items()
    ]
    versions = {release.model, release.prompt_version} - {""}
    reason = judged.advice.reason
    if not all(whole.sessions for whole in totals):
        arrived = "; ".join(arms[0].arrivals())
        reason += (
            f" The requests so far have: {arrived}." if arrived else " No request has come since it began."
        )
    return CanaryComparison(
        verdict=judged.advice.verdict,
        reason=reason,
        since=since,
        until=until,
        production=old.name if old else None,
        report_hash=cited.report_hash,
        canary_sessions=totals[1].sessions,
        production_sessions=totals[0].sessions,
        mixed_sessions=mixed.sessions,
        split_problems=judged.split_problems,
        label_source=source,
        lines=[
            line
            for line in lines
            if line.production
            or line.canary
            or line.awaited
            or line.offline_candidate is not None
            or line.signal == "error"  # so that there is always a row to carry the verdict
        ],
        alerts={
            alert.alert_id: alert.summary
            for alert in open_alerts(store)
            if versions & {name.split("=", 1)[-1] for name in (alert.slice or "", *alert.new_versions)}
        },
    )


def _figures(arm: Arm, whole: Sums) -> dict[str, SessionEstimate | None]:
    """One version's own levels, each with an ordinary 95% interval."""
    figures = {
        name: SessionEstimate.of(sums.mean() if SIGNALS[name].unit == "amount" else sums.rate(), sums.groups)
        for name, sums in whole.moments.items()
        if name in SIGNALS
    }
    sessions = whole["latency_ms"].groups
    for name, level in LATENCY_QUANTILES.items():
        if sessions * (1 - level) >= _FEWEST_IN_THE_TAIL:
            ranks = clopper_pearson(level * sessions, sessions)
            figures[name] = SessionEstimate.of(Estimate(*arm.latency_quantiles(level, *ranks)), sessions)
    return figures


def _labels(drawn: Sequence[Sequence[Drawn]], source: LabelSource | None) -> Measured:
    def change(alpha: float, _: float) -> Estimate | None:
        old, new = (pass_rate(rows, source, alpha) for rows in drawn)
        return new.minus(old) if old and new else None

    old, new = (len(_labelled_sessions(rows, source)) for rows in drawn)
    return Measured((old, new), change)


def _labelled_sessions(drawn: Sequence[Drawn], source: LabelSource | None) -> set[str]:
    return {each.session for each in drawn if source and each.reached and each.source == source}


def pass_rate(
    drawn: Sequence[Drawn], source: LabelSource | None, alpha: float = ALPHA
) -> SessionEstimate | None:
    """Weighted to all of the version's traffic. A gap, or a stratum with no label, could be anything."""
    reached = [each for each in drawn if source and each.reached]
    whole = despite_gaps(lambda gaps: _weighted(_weights(drawn), _outcomes(reached, source, gaps), alpha))
    sessions = len(_labelled_sessions(drawn, source))
    return None if whole.value is None else SessionEstimate(whole.value, whole.low, whole.high, sessions)


def _outcomes(reached: Sequence[Drawn], source: LabelSource | None, gaps: bool | None) -> list[Drawn]:
    return [
        each if each.source == source else each.model_copy(update={"passed": gaps})
        for each in reached
        if each.source == source or gaps is not None
    ]


def _weighted(traffic: Mapping[str, float], labelled: Sequence[Drawn], alpha: float) -> Rate:
    seen = _weights(labelled)
    sessions: dict[str, tuple[float, float]] = defaultdict(lambda: (0, 0))
    for each in labelled:
        weight = each.weight * traffic[each.stratum] / seen[each.stratum]
        size, passed = sessions[each.session]
        sessions[each.session] = size + weight, passed + weight * each.passed
    if (level := Moments.of(sessions.values()).rate(alpha=alpha)) is None:
        return UNKNOWN
    unseen = (Part(weight, UNKNOWN) for stratum, weight in traffic.items() if stratum not in seen)
    return combine([Part(sum(traffic[stratum] for stratum in seen), level), *unseen])


def _weights(drawn: Sequence[Drawn]) -> dict[str, float]:
    by_stratum: dict[str, float] = defaultdict(float)
    for each in drawn:
        by_stratum[each.stratum] += each.weight
    return by_stratum


def _offline(side: Side | None) -> dict[str, float | None]:
    if side is None:
        return {}
    rate = side.weighted or side.raw
    return {
        "pass_rate": rate.rate if rate else None,
        "handoff": side.handoff_rate,
        "p95_latency_ms": side.p95_latency_ms,
        "request_cost": side.cost_per_result,
    }


def _line(
    name: str,
    old: SessionEstimate | None,
    new: SessionEstimate | None,
    finding: SignalResult,
    baseline: float | None,
    candidate: float | None,
) -> CanaryLine:
    sessions = sum(side.sessions for side in (old, new) if side)
    return CanaryLine(
        **vars(finding) | {"difference": SessionEstimate.of(finding.difference, sessions)},
        signal=name,
        title=SIGNALS[name].title,
        unit=SIGNALS[name].unit,
        production=old,
        canary=new,
        offline_baseline=baseline,
        offline_candidate=candidate,
    )
