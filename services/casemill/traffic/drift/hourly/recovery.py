"""When an incident is over. A quiet window is not enough: the data must rule out that it goes on."""

from casemill.traffic.drift.hourly.lookback import LONGEST, Lookback
from casemill.traffic.drift.tables.series import Incident
from casemill_contracts.dimensions import VERSIONS

_SPANS = (3, 8, LONGEST)


def recovery(incident: Incident, column: int | None, lookback: Lookback) -> str | None:
    """Why the incident is over, or None while it lasts."""
    if column is None:
        return "Its slice is no longer monitored"
    now = lookback.latest.position
    for span in (span for span in _SPANS if now - span >= incident.opened):
        seen = lookback.since(now - span + 1)
        layout, trials = seen.layout, seen.now.trials
        if incident.cell.dimension in VERSIONS and not trials[column] and seen.enough[layout.overall[column]]:
            return f"{incident.cell.slice} has had no traffic for {span} windows"
        if not seen.enough[column]:
            if span == LONGEST:
                return f"Too little data to check it for {span} windows"
            continue
        remaining = seen.shift[column] / incident.shift
        if remaining >= 0.5 or (remaining > 0 and seen.matters[column]):
            continue
        noise = seen.variance_at(seen.expected + incident.shift)[column] ** 0.5
        if span == LONGEST or layout.is_never[column] or (1 - remaining) * abs(incident.shift) > 3 * noise:
            return f"Back to normal for {span} windows"
    return None
