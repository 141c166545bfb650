"""Incidents and receivers for Prometheus. They are read at each scrape, so a page waits for no tick."""

from contextlib import suppress

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from casemill.lib.errors import CasemillError
from casemill.platform.stage import Context
from casemill.traffic.drift.mutes.matching import with_mutes
from casemill.traffic.drift.paging.status import listed_receivers
from casemill.traffic.drift.tables.alerts import OPEN, alerts_where


class PagingGauges(Collector):
    def __init__(self, context: Context) -> None:
        self._context = context

    def collect(self) -> list[GaugeMetricFamily]:
        def gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"casemill_drift_{name}", text, labels=labels)

        incident = gauge("incident", "1 for each open live alert.", "alert_id", "state", "signal")
        incidents = gauge("incidents", "How many those are. It has no value if they cannot be read.")
        late = gauge(
            "undelivered_seconds", "How long a receiver's oldest notification has waited.", "receiver"
        )
        failing = gauge("receiver_failing", "1 if the last attempt at a receiver failed.", "receiver")
        context, now = self._context, self._context.now()
        with suppress(CasemillError):  # the other metrics are most needed during an outage
            alerts = with_mutes(context, alerts_where(context.store, f"origin = 'live' AND {OPEN}"))
            for alert in alerts:
                incident.add_metric(
                    [alert.alert_id, "muted" if alert.muted else alert.state, alert.signal], 1
                )
            incidents.add_metric([], len(alerts))
            for each in listed_receivers(context):
                late.add_metric([each.receiver], (now - (each.waiting_since or now)).total_seconds())
                failing.add_metric([each.receiver], bool(each.problem))
        return [incident, incidents, late, failing]
