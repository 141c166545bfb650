"""Completes an alert from the requests."""

from datetime import timedelta

from casemill.platform.stage import Context
from casemill.traffic.drift.evidence.affected import apps_concerned, count_affected
from casemill.traffic.drift.evidence.rises import rises
from casemill.traffic.drift.evidence.scope import exact_filter, within_its_app
from casemill.traffic.drift.evidence.versions import Nearness, new_versions
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.drift.tables.alerts import AlertRow
from casemill.traffic.drift.traffic import Traffic
from casemill_contracts.api.drift import DriftPath
from casemill_contracts.conditions import of_slice

_FAST = Nearness(before=timedelta(minutes=15), after=timedelta(minutes=10))
_WINDOWS_BEFORE, _WINDOWS_AFTER = 4, 2


def with_impact(context: Context, alert: AlertRow, traffic: Traffic, path: DriftPath) -> AlertRow:
    """`path` is that of the present evidence."""
    found = exact_filter(context, alert, traffic)
    apps = tuple(each.removeprefix("app=") for each in alert.slices if each.startswith("app="))
    if SIGNALS[alert.signal].group == "Data quality":  # these are about records that are no requests
        return alert.model_copy(update={"filter": found, "apps": apps})
    near = Nearness(
        _FAST.before if alert.found_by == "fast" else _WINDOWS_BEFORE * traffic.width,
        _FAST.after if alert.found_by == path == "fast" else _WINDOWS_AFTER * traffic.width,
    )
    versions = new_versions(context, found, near)
    if new := tuple(of_slice(each) for each in versions if each in alert.slices):
        found = found.model_copy(update={"new": new})
        found = found if apps else within_its_app(context, found)
    held = {alert.signal, *(move.signal for move in alert.also)}
    return alert.model_copy(
        update={
            "filter": found,
            "new_versions": versions,
            "affected": count_affected(context, found),
            "apps": apps or apps_concerned(context, found),
            # A topic's requests cannot be told from those around it, whose failures are not its own.
            "rose": () if alert.signal == "topic" else rises(context, found, held, near.after),
        }
    )
