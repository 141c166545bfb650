"""A canary beside the version in production, and beside what its offline report predicted."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from casemill.lib.stats.clustered import Moments
from casemill.lib.stats.intervals import clopper_pearson
from casemill.lib.stats.stratified import UNKNOWN, Part, Rate, combine, despite_gaps
from casemill.platform.db.store import Store
from casemill.release.gate.public import find_report
from casemill.release.rollout import citing
from casemill.release.rollout.arms import Arm, Drawn
from casemill.release.rollout.lifecycle import in_production
from casemill.release.rollout.tables import Release
from casemill.traffic.drift.public import open_alerts
from casemill_contracts.api.labeling import LabelSource
from casemill_contracts.api.rollout import CanaryComparison, CanaryLine, CanaryReading, SessionEstimate
from casemill_contracts.engine import Engine
from casemill_contracts.estimate import Estimate
from casemill_contracts.report import Side


class Signal(NamedTuple):
    title: str
    better: int
    """1 if more is better, -1 if less is, and 0 if neither."""
    unit: Literal["share", "amount"] = "share"


SIGNALS = {
    "pass_rate": Signal("Pass rate, from labels", 1),
    "task_success": Signal("Task success, where reported", 1),
    "rating": Signal("Rating, where given", 1),
    "error": Signal("Errors", -1),
    "refusal": Signal("Refusals", -1),
    "tool_failure": Signal("Tool failures", -1),
    "handoff": Signal("Handoffs", -1),
    "latency_ms": Signal("Mean latency, ms", -1, "amount"),
    "p95_latency_ms": Signal("p95 latency, ms", -1, "amount"),
    "output_tokens": Signal("Output tokens per request", 0, "amount"),
    "tokens": Signal("Tokens per session", -1, "amount"),
    "request_cost": Signal("Cost per request", -1, "amount"),
    "cost": Signal("Cost per session", -1, "amount"),
}
_FEWEST_SESSIONS_FOR_P95 = 72
"""With fewer, even the slowest of them is no upper bound for the percentile."""


def compare(
    store: Store, releases: Mapping[str, Release], release: Release, now: datetime
) -> CanaryComparison | None:
    """None if it has never been a canary."""
    moves = [move for move in release.moves if move.state == "canary"]
    if not moves:
        return None
    since, until = (
        moves[0].at,
        next((move.at for move in release.moves if move.number > moves[-1].number), now),
    )
    old, cited = (
        in_production(releases, release.app, since),
        find_report(store, moves[-1].report_hash),
    )
    arms = [Arm(store, release, old, is_new, since, until) for is_new in (False, True)]
    old_engine = citing.engine(store, cited, "baseline")
    if old:
        old_engine = citing.engine(store, find_report(store, old.moves[0].report_hash), "candidate")
    drawn = [arm.drawn() for arm in arms]
    sources = {each.source for rows in drawn for each in rows}
    source = next((each for each in get_args(LabelSource) if each in sources), None)
    before, after = (
        _figures(arm, engine) | {"pass_rate": pass_rate(arm.in_turn(rows, source), source)}
        for arm, engine, rows in zip(
            arms, (old_engine, citing.engine(store, cited, "candidate")), drawn, strict=True
        )
    )
    offline = _offline(cited.report.baseline), _offline(cited.report.candidate)
    lines = [
        _line(name, before[name], after[name], *(each.get(name) for each in offline)) for name in SIGNALS
    ]
    versions = {release.model, release.prompt_version} - {""}
    return CanaryComparison(
        since=since,
        until=until,
        production=old.name if old else None,
        report_hash=cited.report_hash,
        canary_sessions=after["requests"].sessions if after["requests"] else 0,
        production_sessions=before["requests"].sessions if before["requests"] else 0,
        mixed_sessions=arms[0].mixed_sessions(),
        label_source=source,
        lines=[
            line for line in lines if line.production or line.canary or line.offline_candidate is not None
        ],
        alerts={
            alert.alert_id: alert.summary
            for alert in open_alerts(store)
            if versions & {name.split("=", 1)[-1] for name in (alert.slice or "", *alert.new_versions)}
        },
    )


def _figures(arm: Arm, engine: Engine | None) -> dict[str, SessionEstimate | None]:
    prices = (engine.input_price, engine.output_price) if engine else (None, None)
    moments = arm.moments(prices[0] or 0, prices[1] or 0)
    figures = {
        name: SessionEstimate.of(
            sums.mean() if name in SIGNALS and SIGNALS[name].unit == "amount" else sums.rate(), sums.groups
        )
        for name, sums in moments.items()
    }
    figures["p95_latency_ms"] = None
    if (sessions := moments["latency_ms"].groups) >= _FEWEST_SESSIONS_FOR_P95:
        ranks = clopper_pearson(0.95 * sessions, sessions)
        figures["p95_latency_ms"] = SessionEstimate.of(
            Estimate(*arm.latency_quantiles(0.95, *ranks)), sessions
        )
    return figures | ({"cost": None, "request_cost": None} if prices == (None, None) else {})


def pass_rate(drawn: Sequence[Drawn], source: LabelSource | None) -> SessionEstimate | None:
    """Weighted to all of the version's traffic. A gap, or a stratum with no label, could be anything."""
    reached = [each for each in drawn if source and each.reached]
    whole = despite_gaps(lambda gaps: _weighted(_weights(drawn), _outcomes(reached, source, gaps)))
    sessions = {each.session for each in reached if each.source == source}
    return None if whole.value is None else SessionEstimate(whole.value, whole.low, whole.high, len(sessions))


def _outcomes(reached: Sequence[Drawn], source: LabelSource | None, gaps: bool | None) -> list[Drawn]:
    return [
        each if each.source == source else each.model_copy(update={"passed": gaps})
        for each in reached
        if each.source == source or gaps is not None
    ]


def _weighted(traffic: Mapping[str, float], labelled: Sequence[Drawn]) -> Rate:
    seen = _weights(labelled)
    sessions: dict[str, tuple[float, float]] = defaultdict(lambda: (0, 0))
    for each in labelled:
        weight = each.weight * traffic[each.stratum] / seen[each.stratum]
        size, passed = sessions[each.session]
        sessions[each.session] = size + weight, passed + weight * each.passed
    if (level := Moments.of(sessions.values()).rate()) is None:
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
    baseline: float | None,
    candidate: float | None,
) -> CanaryLine:
    signal, difference = SIGNALS[name], None
    reading: CanaryReading = "too little data"
    if old and new:
        change = new.minus(old)
        difference, reading = SessionEstimate.of(change, old.sessions + new.sessions), "no clear difference"
        if change.low > 0 or change.high < 0:
            reading = (
                "differs" if not signal.better else "better" if change.value * signal.better > 0 else "worse"
            )
    return CanaryLine(
        signal=name,
        title=signal.title,
        unit=signal.unit,
        production=old,
        canary=new,
        difference=difference,
        reading=reading,
        offline_baseline=baseline,
        offline_candidate=candidate,
    )
