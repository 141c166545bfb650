"""Turns judgements into alerts, the log of their lives, and requests for samples."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from casemill.platform.stage import Context, Link, Outcome, Ref
from casemill.traffic.drift import aggregate, topics
from casemill.traffic.drift.explanation import Evidence, narrowest
from casemill.traffic.drift.monitor import WindowResult
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.drift.tables.alerts import AlertChangeRow, AlertRow
from casemill.traffic.drift.tables.series import Series
from casemill.traffic.drift.traffic import Traffic
from casemill_contracts.api.drift import AlertState
from casemill_contracts.events.samples import DrawRequested

SAMPLES = 5
"""How many requests are drawn when an alert warns, and again when it pages."""


class _Described(NamedTuple):
    evidence: Evidence
    began_at: datetime
    raised_at: datetime


class Announcer:
    """Collects a batch of news, so that an alert's evidence is written once however long it lasts.

    The series need not be stored yet. Of the traffic, the range of time is not used.
    """

    def __init__(self, context: Context, series: Series, traffic: Traffic) -> None:
        self._context, self._series, self._traffic = context, series, traffic
        self._outcome, self._now = Outcome(), context.now()
        self._latest: dict[str, _Described] = {}

    def note(self, judgement: WindowResult, window_end: datetime) -> None:
        """What the hourly path made of a window."""
        for alert_id, (incident, evidence) in judgement.evidence.items():
            self.describe(alert_id, evidence, began_at=incident.began_at, raised_at=incident.window_start)
        for alert_id, state, why in judgement.changes:
            self.change(alert_id, state, why, window_end)

    def describe(self, alert_id: str, evidence: Evidence, *, began_at: datetime, raised_at: datetime) -> None:
        """The evidence as it now stands. Of two descriptions, the one that ends later counts."""
        self._latest[alert_id] = _Described(evidence, began_at, raised_at)

    def change(self, alert_id: str, state: AlertState, why: str, until: datetime) -> None:
        """Traffic up to `until` took an alert to a state. A new alert is described first, and may page at once."""
        self._outcome.rows.append(
            AlertChangeRow(
                alert_id=alert_id, state=state, by="casemill", why=why, window_end=until, at=self._now
            )
        )
        if state in ("warn", "page"):
            self._outcome.links.append(Link(Ref("alert", alert_id), Ref("series", self._series.series)))
            if alert_id in self._latest:
                self._draw(alert_id, self._latest[alert_id].evidence, latest_only=state == "page")

    def outcome(self) -> Outcome:
        # The log comes first: an alert is never seen without its life.
        self._outcome.rows += [self._row(alert_id, *each) for alert_id, each in self._latest.items()]
        return self._outcome

    def _during(self, evidence: Evidence) -> Traffic:
        return replace(self._traffic, start=evidence.start, end=evidence.end)

    def _draw(self, alert_id: str, evidence: Evidence, latest_only: bool) -> None:
        if SIGNALS[evidence.cell.signal].group == "Data quality":
            return
        traffic = self._during(evidence)
        if latest_only:
            traffic = replace(traffic, start=max(traffic.start, traffic.end - traffic.width))
        rising = evidence.after.value > evidence.before.value
        if keys := aggregate.examples(self._context.store, traffic, evidence.cell, rising, SAMPLES):
            self._outcome.events.append(
                DrawRequested(
                    purpose="targeted", source_kind="alert", source_id=alert_id, trace_keys=tuple(keys)
                )
            )

    def _row(self, alert_id: str, evidence: Evidence, began_at: datetime, raised_at: datetime) -> AlertRow:
        store, traffic, cell = self._context.store, self._during(evidence), evidence.cell
        words = topics.shared_words(store, traffic, evidence.topic_buckets) if evidence.topic_buckets else []
        slice_ = self._place_of_topic(evidence) if cell.signal == "topic" else cell.slice
        return AlertRow(
            alert_id=alert_id,
            series=self._series.series,
            origin=self._series.origin,
            window_start=raised_at,
            began_at=began_at,
            judged_until=evidence.end,
            signal=cell.signal,
            category=cell.category,
            slice=slice_ or None,
            overlaps=evidence.overlaps,
            cause=evidence.cause,
            summary=evidence.summary(words if cell.signal == "topic" else (), slice_),
            before=evidence.before,
            after=evidence.after,
            found_by=evidence.path,
            words=tuple(words),
            also=evidence.also,
            written_at=self._now,
        )

    def _place_of_topic(self, evidence: Evidence) -> str:
        """Profiles count words in all traffic only, so a topic's slice is looked for in the requests."""
        counts = topics.hits_by_slice(self._context.store, self._during(evidence), evidence.cell.category)
        if not counts.get("", (0, 0))[0]:
            return ""
        share = counts[""][0] / counts[""][1]
        usual = share * evidence.before.value / evidence.after.value
        scores = {
            name: (hits - usual * total) / (share * total) ** 0.5 for name, (hits, total) in counts.items()
        }
        best = narrowest(scores)
        # Any word leans towards some language or tool; a slice is named only if the topic is nearly all there.
        excess = {name: counts[name][0] - usual * counts[name][1] for name in ("", best)}
        return best if excess[best] >= 0.8 * excess[""] and counts[best][1] <= 0.6 * counts[""][1] else ""
