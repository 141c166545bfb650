"""Whether a move in all traffic is only that of the alert's slice, whose requests are part of all traffic."""

from datetime import timedelta

from casemill.platform.stage import Context
from casemill.traffic.drift.evidence.query import AlertQuery
from casemill.traffic.drift.evidence.rises import has_risen
from casemill.traffic.drift.evidence.scope import exact_filter
from casemill.traffic.drift.traffic import Traffic
from casemill_contracts.api.drift import AlertEvidence, DriftPath, RelatedMove
from casemill_contracts.conditions import of_slice

_LATELY, _BASELINE = timedelta(minutes=15), timedelta(hours=2)
_POINTS = {"fast": 0.05, "hourly": 0.01}
"""The least rise outside the slice. Within a quarter of an hour, a provider's blip of 30 seconds stays below it."""


def with_echo(
    context: Context, alert: AlertEvidence, traffic: Traffic, path: DriftPath
) -> tuple[RelatedMove, ...]:
    """What moved with an alert, with its own signal in all traffic marked if the other requests are as they were."""
    wide = [move for move in alert.also if alert.slice and not move.slice and move.signal == alert.signal]
    if not wide or _has_spread(context, alert, traffic, path):
        return alert.also
    return tuple(move.model_copy(update={"echo": True}) if move in wide else move for move in alert.also)


def _has_spread(context: Context, alert: AlertEvidence, traffic: Traffic, path: DriftPath) -> bool:
    found = exact_filter(context, alert.model_copy(update={"slice": None, "overlaps": ()}), traffic)
    if not (found.showing and alert.filter and alert.filter.showing):
        return False
    lately = max(found.since, found.until - (_LATELY if path == "fast" else traffic.width))
    counts: list[int] = []
    for start, end in (max(found.before, found.since - _BASELINE), found.since), (lately, found.until):
        query = AlertQuery(context, found, start, end)
        outside = f"{query.condition} AND NOT ({query.meets(*map(of_slice, alert.slices))})"
        (row,) = query.run(
            f"SELECT countIf({query.shows}) AS hits, count() AS total FROM {query.rows(outside)}"
        )
        counts += row["hits"], row["total"]
    earlier, earlier_total, later, later_total = counts
    if not (earlier_total and later_total):
        return bool(later)
    return has_risen(*counts) and bool(later / later_total - earlier / earlier_total >= _POINTS[path])
