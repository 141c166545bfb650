"""How well offline reports predicted the canaries that followed them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from statistics import median

from casemill.lib.errors import Conflict, NotFound
from casemill.lib.stats.intervals import clopper_pearson
from casemill.platform.db.store import Store
from casemill.release.gate.public import find_report
from casemill.release.rollout.canary import compare
from casemill.release.rollout.signals import SIGNALS
from casemill.release.rollout.tables import Release
from casemill_contracts.api.rollout import CanaryLine, PredictedCanary, Prediction, SignalRecord, TrackRecord
from casemill_contracts.estimate import Estimate

MOST_CANARIES = 20
_ROUNDING = 1e-6
"""A constant cost has bounds of no width, and is summed in another order offline."""


def track_record(store: Store, releases: Mapping[str, Release], now: datetime, app: str = "") -> TrackRecord:
    """Each canary is judged again on the requests that are still kept."""
    tried = [each for each in releases.values() if each.canary_moves and app in ("", each.app or app)]
    canaries = []
    for release in sorted(tried, key=lambda each: each.canary_moves[0].at, reverse=True)[:MOST_CANARIES]:
        try:
            live = compare(store, releases, release, now)
        except (Conflict, NotFound):  # its report is damaged, which the release's page says
            continue
        report = find_report(store, live.report_hash).report
        canaries.append(
            PredictedCanary(
                **live.model_dump(include={"verdict", "reason", "since", "report_hash"}),
                release=release.name,
                report_verdict=report.verdict,
                evidence_level=report.evidence_level,
                # Under an uneven split the live change is that of the sessions as much as of the version.
                predictions=[] if live.split_problems else list(predictions(live.lines)),
            )
        )
    return summed_up(canaries)


def predictions(lines: Sequence[CanaryLine]) -> Iterator[Prediction]:
    """Changes are compared, not levels: a set of cases is harder than traffic, and a replay's engine is idler."""
    for line in lines:
        old, new, live = line.offline_baseline, line.offline_candidate, line.difference
        if old is None or new is None or live is None or line.production is None:
            continue
        offline_scale, scale = (1.0, 1.0) if line.unit == "share" else (old, line.production.value)
        if offline_scale and scale:
            offline = (new - old) / offline_scale
            change = Estimate(live.value / scale, live.low / scale, live.high / scale)
            yield Prediction(
                **line.model_dump(include={"signal", "title", "unit"}),
                offline=offline,
                live=change,
                held=change.low - _ROUNDING <= offline <= change.high + _ROUNDING,
            )


def summed_up(canaries: Sequence[PredictedCanary]) -> TrackRecord:
    passed = [each.verdict for each in canaries if each.report_verdict == "PASS"]
    confirmed = passed.count("promote")
    decided = confirmed + passed.count("roll_back")
    share = Estimate(confirmed / decided, *clopper_pearson(confirmed, decided)) if decided else None
    summary = "No canary whose report passed has reached a verdict yet."
    if share:
        summary = (
            f"Of the canaries whose report passed and that reached a verdict, {confirmed} of {decided} were fit "
            f"to promote: {share.value:.0%} ({share.low:.0%} to {share.high:.0%})."
        )
    signals = [
        SignalRecord(
            signal=name,
            title=signal.title,
            unit=signal.unit,
            canaries=len(made),
            held=sum(each.held for each in made),
            typical_miss=median(abs(each.offline - each.live.value) for each in made),
        )
        for name, signal in SIGNALS.items()
        if (made := [each for canary in canaries for each in canary.predictions if each.signal == name])
    ]
    return TrackRecord(
        summary=summary,
        decided=decided,
        confirmed=confirmed,
        confirmed_share=share,
        signals=signals,
        canaries=list(canaries),
    )
