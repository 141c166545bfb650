"""Which alert a finding of the fast path belongs to, if the incident has one already."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from casemill.traffic.drift.explanation import Evidence
from casemill.traffic.drift.hourly.joining import TOGETHER, is_cause
from casemill.traffic.drift.slices import dimension_of
from casemill.traffic.drift.tables.series import Incident


class AlertStatus(NamedTuple):
    """What has become of an alert."""

    acknowledged: bool = False
    accepted: bool = False
    closed_at: datetime | None = None


class KnownAlerts(NamedTuple):
    """What the hourly path and people have said so far."""

    incidents: Sequence[Incident] = ()
    judged_until: datetime | None = None
    """By the hourly path."""
    statuses: Mapping[str, AlertStatus] = {}

    def status(self, alert_id: str) -> AlertStatus:
        return self.statuses.get(alert_id, AlertStatus())


def is_about(found: Evidence, signals: Sequence[str], slices: Sequence[str]) -> bool:
    """Whether it is the same kind of move in the same slice."""
    signal = found.cell.signal
    linked = any(signal == each or is_cause(signal, each) or is_cause(each, signal) for each in signals)
    return linked and any(each in slices for each in (found.cell.slice, *found.overlaps))


def confirmed_incident(key: str, found: Evidence, known: KnownAlerts, width: timedelta) -> Incident | None:
    """The hourly path's incident that a finding confirms."""
    fitting = [each for each in known.incidents if key in each.fast] or [
        each for each in known.incidents if not each.fast and _confirms(found, each, known, width)
    ]
    return max(fitting, key=lambda each: (each.ended is None, each.cell == found.cell), default=None)


def _confirms(found: Evidence, incident: Incident, known: KnownAlerts, width: timedelta) -> bool:
    status, own = known.status(incident.alert_id), {found.cell.slice, *found.overlaps}
    same_place = is_about(found, incident.signals, incident.slices)
    # Two tenants share no request, but a tenant and a model may.
    beside = {dimension_of(each) for each in own} & {dimension_of(each) for each in incident.slices}
    overlapping = found.cell.signal in incident.signals and not beside
    together = found.start <= incident.began_at + (TOGETHER + 1) * width
    if found.end <= incident.began_at:
        return False
    if status.closed_at:
        return (same_place or overlapping) and found.start < status.closed_at
    if incident.ended is not None:
        return False
    if known.judged_until and found.start < known.judged_until and together and (same_place or overlapping):
        return True
    # It is a later and larger move. That must reach someone, unless they are being paged for this very slice.
    same_signal = same_place and found.cell.signal in incident.signals
    if incident.paged:
        return same_signal and not status.acknowledged
    return same_signal or ((same_place or overlapping) and together)
