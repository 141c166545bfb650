"""What other services may use of drift."""

from casemill.traffic.drift import alert_text
from casemill.traffic.drift.decisions import alert_for
from casemill.traffic.drift.evidence.examples import EXAMPLES_SHOWN, examples_for
from casemill.traffic.drift.live.sources import quiet_since, sources
from casemill.traffic.drift.live.watermark import watermark
from casemill.traffic.drift.mutes.editing import mutes_for
from casemill.traffic.drift.mutes.matching import held_by, scopes_of
from casemill.traffic.drift.paging.status import deliveries, listed_receivers, paging_findings
from casemill.traffic.drift.rewinding import lost_with
from casemill.traffic.drift.signals import SIGNALS, Signal
from casemill.traffic.drift.tables.alerts import open_alerts, open_pages
from casemill.traffic.drift.tables.clocks import clocks_since
from casemill.traffic.drift.tables.series import all_series
from casemill.traffic.drift.views.in_view import alerts_in
from casemill.traffic.drift.views.minutes import minute_chart
from casemill.traffic.drift.views.panels import DRIFT_VIEW, alert_chart, before_and_after
from casemill.traffic.drift.views.summary import at_a_glance, fast_watch

__all__ = [
    "DRIFT_VIEW",
    "EXAMPLES_SHOWN",
    "SIGNALS",
    "Signal",
    "alert_chart",
    "alert_for",
    "alert_text",
    "alerts_in",
    "all_series",
    "at_a_glance",
    "before_and_after",
    "clocks_since",
    "deliveries",
    "examples_for",
    "fast_watch",
    "held_by",
    "listed_receivers",
    "lost_with",
    "minute_chart",
    "mutes_for",
    "open_alerts",
    "open_pages",
    "paging_findings",
    "quiet_since",
    "scopes_of",
    "sources",
    "watermark",
]
