"""Posts alerts as Alertmanager posts them to a webhook, at least once."""

import logging
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx2 as httpx
from prometheus_client import Counter

from casemill.lib.ids import content_hash
from casemill.lib.proxies import DIRECT_TO_LOOPBACK
from casemill.platform.stage import Context
from casemill.traffic.drift.paging.tables import Delivered, undelivered
from casemill_contracts.api.drift import Alert

log = logging.getLogger(__name__)

_ATTEMPTS = 3
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=15), timedelta(minutes=5)
_NO_END = "0001-01-01T00:00:00Z"


def payload(alert: Alert, console_url: str) -> dict[str, Any]:
    labels = {
        "alertname": "CasemillDrift",
        "alert_id": alert.alert_id,
        "severity": alert.severity,
        "origin": alert.origin,
    }
    # A receiver tells alerts apart by their labels, so what later evidence may change is an annotation.
    annotations = {
        "summary": alert.summary,
        "signal": alert.signal,
        "slice": alert.slice or "",
        "new_versions": ", ".join(alert.new_versions),
    }
    status, group = "firing" if alert.is_open else "resolved", {"alert_id": alert.alert_id}
    last = next((each for each in alert.history if each.state == alert.state), alert.history[-1])
    return {
        "version": "4",
        "groupKey": f'{{}}:{{alert_id="{alert.alert_id}"}}',
        "truncatedAlerts": 0,
        "status": status,
        "receiver": "casemill",
        "groupLabels": group,
        "commonLabels": labels,
        "commonAnnotations": annotations,
        "externalURL": console_url,
        "alerts": [
            {
                "status": status,
                "labels": labels,
                "annotations": annotations,
                "startsAt": alert.began_at.isoformat(),
                "endsAt": _NO_END if alert.is_open else (last.window_end or last.at).isoformat(),
                "generatorURL": f"{console_url}/drift/alerts/{alert.alert_id}",
                "fingerprint": content_hash(labels)[:16],
            }
        ],
    }


class Webhook:
    """What is not delivered stays due in the store, so retries outlive the process."""

    def __init__(self, context: Context) -> None:
        self._context, self._settings = context, context.settings.drift
        self._retry_at, self._pause = datetime.min.replace(tzinfo=UTC), _FIRST_PAUSE
        self._failures = Counter(
            "casemill_drift_webhook_failures",
            "Posts that the webhook did not accept.",
            registry=context.metrics,
        )

    def deliver(self) -> None:
        context = self._context
        if self._settings.webhook_url is None or context.now() < self._retry_at:
            return
        failed = False
        for alert in undelivered(context.store):
            problem = self._post(alert)
            if problem is None:
                context.store.insert(
                    [Delivered(alert_id=alert.alert_id, state=alert.state, at=context.now())]
                )
                continue
            log.warning(
                "The drift webhook failed (%s). Alert %s will be sent again.", problem, alert.alert_id
            )
            self._failures.inc()
            failed = True
            # A refusal may be of this alert alone, and must not hold back the others.
            if not problem.startswith("HTTP 4"):
                break
        if failed:
            self._retry_at, self._pause = context.now() + self._pause, min(2 * self._pause, _LONGEST_PAUSE)
        else:
            self._pause = _FIRST_PAUSE

    def _post(self, alert: Alert) -> str | None:
        """What went wrong, if anything. The address can hold a secret, so it is never quoted."""
        token, console = self._settings.webhook_token, self._context.settings.server.public_url
        problem = None
        for _ in range(_ATTEMPTS):
            try:
                with httpx.Client(timeout=10, mounts=DIRECT_TO_LOOPBACK) as http:
                    reply = http.post(
                        str(self._settings.webhook_url),
                        json=payload(alert, (console or "http://127.0.0.1:4318").rstrip("/")),
                        headers={"Authorization": f"Bearer {token.get_secret_value()}"} if token else {},
                    )
            except httpx.TransportError as error:
                return type(error).__name__
            problem = None if reply.is_success else f"HTTP {reply.status_code}"
            if not reply.is_server_error:
                break
        return problem
