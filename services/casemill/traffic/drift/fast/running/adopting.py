"""Which alert a finding of the fast path belongs to, if the incident has one already."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from casemill.traffic.drift.explanation import Evidence
from casemill.traffic.drift.joining import TOGETHER, is_cause
from casemill.traffic.drift.tables.series import Incident


class Fate(NamedTuple):
    """What has become of an alert."""

    acknowledged: bool = False
    accepted: bool = False
    closed_at: datetime | None = None


class Known(NamedTuple):
    """What the hourly path and people have said so far."""

    incidents: Sequence[Incident] = ()
    judged_until: datetime | None = None
    """By the hourly path."""
    fates: Mapping[str, Fate] = {}

    def fate(self, alert_id: str) -> Fate:
        return self.fates.get(alert_id, Fate())


def is_about(found: Evidence, signals: Sequence[str], slices: Sequence[str]) -> bool:
    """Whether it is the same kind of move in the same slice."""
    signal = found.cell.signal
    linked = any(signal == each or is_cause(signal, each) or is_cause(each, signal) for each in signals)
    return linked and any(each in slices for each in (found.cell.slice, *found.overlaps))


def adopted(key: str, found: Evidence, known: Known, width: timedelta) -> Incident | None:
    """The hourly path's incident that a finding confirms."""
    fitting = [each for each in known.incidents if key in each.fast] or [
        each for each in known.incidents if not each.fast and _confirms(found, each, known, width)
    ]
    return max(fitting, key=lambda each: (each.ended is None, each.cell == found.cell), default=None)


def _confirms(found: Evidence, incident: Incident, known: Known, width: timedelta) -> bool:
    fate, own = known.fate(incident.alert_id), {found.cell.slice, *found.overlaps}
    same_place = is_about(found, incident.signals, incident.slices)
    # Two tenants share no request, but a tenant and a model may.
    beside = {each.partition("=")[0] for each in own} & {each.partition("=")[0] for each in incident.slices}
    overlapping = found.cell.signal in incident.signals and not beside
    together = found.start <= incident.began_at + (TOGETHER + 1) * width
    if found.end <= incident.began_at:
        return False
    if fate.closed_at:
        return (same_place or overlapping) and found.start < fate.closed_at
    if incident.ended is not None:
        return False
    if known.judged_until and found.start < known.judged_until and together and (same_place or overlapping):
        return True
    # It is a later and larger move. That must reach someone, unless they are being paged for this very slice.
    same_signal = same_place and found.cell.signal in incident.signals
    if incident.paged:
        return same_signal and not fate.acknowledged
    return same_signal or ((same_place or overlapping) and together)
