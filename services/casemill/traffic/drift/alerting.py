"""Turns what either path found into alerts, the log of their lives, and requests for samples."""

import zlib
from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from casemill.platform.stage import Context, Link, Outcome, Ref
from casemill.platform.web.naming import named, naming
from casemill.traffic.drift import word_buckets
from casemill.traffic.drift.evidence.echo import with_echo
from casemill.traffic.drift.evidence.examples import example_keys
from casemill.traffic.drift.evidence.impact import with_impact
from casemill.traffic.drift.evidence.scope import true_overlaps
from casemill.traffic.drift.explanation import Evidence, narrowest
from casemill.traffic.drift.hourly.monitor import WindowResult
from casemill.traffic.drift.tables.alerts import AlertChangeRow, AlertRow
from casemill.traffic.drift.tables.series import Series
from casemill.traffic.drift.traffic import Traffic
from casemill_contracts.api.drift import AlertState, HistoryKind
from casemill_contracts.events.samples import DrawRequested

SAMPLES = 5
"""How many requests are drawn when an alert warns, when it pages, and when its headline changes."""
_STALE_PART, _STALEST = 0.05, timedelta(minutes=10)
"""The fast path's counts may lag by this part of an incident, so that a long one is not read every few seconds."""


class _Described(NamedTuple):
    evidence: Evidence
    began_at: datetime
    raised_at: datetime
    judged_until: datetime
    first_judged_until: datetime
    """That of the first description in a row with this subject."""


class _Step(NamedTuple):
    state: HistoryKind
    why: str
    until: datetime


class AlertWriter:
    """Collects a batch of news, so that an alert's evidence is written once however long it lasts.

    The series need not be stored yet. Of the traffic, the range of time is not used.
    """

    def __init__(self, context: Context, series: Series, traffic: Traffic) -> None:
        self._context, self._series, self._traffic = context, series, traffic
        self._described: dict[str, list[_Described]] = defaultdict(list)
        self._steps: dict[str, list[_Step]] = defaultdict(list)

    def note(self, result: WindowResult, window_end: datetime) -> None:
        """What the hourly path made of a window."""
        for alert_id, (incident, evidence) in result.evidence.items():
            self.describe(alert_id, evidence, began_at=incident.began_at, raised_at=incident.window_start)
        for alert_id, state, why in result.changes:
            self.change(alert_id, state, why, window_end)

    def describe(
        self,
        alert_id: str,
        evidence: Evidence,
        *,
        began_at: datetime,
        raised_at: datetime,
        judged_until: datetime | None = None,
    ) -> None:
        """The evidence as it now stands. Of two, that which was judged until later counts: by default, to its end."""
        earlier, until = self._described[alert_id], judged_until or evidence.end
        if earlier and earlier[-1].judged_until > until:
            return
        goes_on = earlier and _subject(earlier[-1].evidence) == _subject(evidence)
        first = earlier.pop().first_judged_until if goes_on else until
        earlier.append(_Described(evidence, began_at, raised_at, until, first))

    def change(self, alert_id: str, state: AlertState, why: str, until: datetime) -> None:
        """Traffic up to `until` took an alert to a state. A new alert is described too, and may page at once."""
        self._steps[alert_id].append(_Step(state, why, until))

    def outcome(self) -> Outcome:
        outcome, alerts = Outcome(), []
        ids = list(dict.fromkeys([*self._described, *self._steps]))
        stored = {row.alert_id: row for row in self._context.store.among(AlertRow, "alert_id", ids)}
        for alert_id in ids:
            known, steps = stored.get(alert_id), self._steps[alert_id]
            row = self._latest(alert_id, known, steps)
            if row and row is not known:
                evidence = self._described[alert_id][-1].evidence
                row = self._counted(row, known, evidence, is_news=bool(steps))
                also = with_echo(self._context, row, self._traffic, evidence.path)
                alerts.append(row.model_copy(update={"also": also}))
            if row and not known:
                outcome.links.append(Link(Ref("alert", alert_id), Ref("series", self._series.series)))
            outcome.events += self._draws(row, steps) if row else []
        now = self._context.now()
        # The log comes first: an alert is never seen without its life.
        outcome.rows += [_logged(alert_id, step, now) for alert_id in ids for step in self._steps[alert_id]]
        outcome.rows += alerts
        return outcome

    def _latest(self, alert_id: str, row: AlertRow | None, steps: list[_Step]) -> AlertRow | None:
        """The alert after its descriptions. Each change of its headline is added to `steps`."""
        for described in self._described[alert_id]:
            if row and row.judged_until > described.judged_until:
                continue
            before, row = row, self._row(alert_id, described, row)
            if before and before.headline != row.headline:
                why = f"Now “{row.summary}”. It was “{before.summary}”."
                steps.append(_Step("headline", why, max(described.first_judged_until, before.judged_until)))
        return row

    def _counted(self, row: AlertRow, known: AlertRow | None, evidence: Evidence, is_news: bool) -> AlertRow:
        if (
            known
            and known.filter
            and evidence.path == "fast"
            and not is_news
            and known.began_at == row.began_at
        ):
            counted = known.filter.until - known.filter.since
            if timedelta() <= evidence.end - row.began_at - counted <= min(_STALE_PART * counted, _STALEST):
                kept = ("filter", "affected", "rose", "apps", "new_versions")
                return row.model_copy(update={name: getattr(known, name) for name in kept})
        return with_impact(self._context, row, self._traffic, evidence.path)

    def _draws(self, row: AlertRow, steps: list[_Step]) -> list[DrawRequested]:
        """They show the headline as it now stands. Those for a page are from the latest window."""
        states, keys = {step.state for step in steps}, []
        if states & {"warn", "headline"}:
            keys += example_keys(self._context, row, SAMPLES)
        if "page" in states and row.filter:
            latest = example_keys(self._context, row, 2 * SAMPLES, row.filter.until - self._traffic.width)
            keys += [key for key in latest if key not in keys][:SAMPLES]
        draw = DrawRequested(
            purpose="targeted", source_kind="alert", source_id=row.alert_id, trace_keys=tuple(keys)
        )
        return [draw] if keys else []

    def _row(self, alert_id: str, described: _Described, before: AlertRow | None) -> AlertRow:
        evidence, cell = described.evidence, described.evidence.cell
        store, traffic = self._context.store, replace(self._traffic, start=evidence.start, end=evidence.end)
        words = (
            word_buckets.shared_words(store, traffic, evidence.topic_buckets)
            if evidence.topic_buckets
            else []
        )
        slice_ = self._place_of_topic(evidence, traffic) if cell.signal == "topic" else cell.slice
        row = AlertRow(
            alert_id=alert_id,
            series=self._series.series,
            origin=self._series.origin,
            found_by=before.found_by if before else evidence.path,
            window_start=described.raised_at,
            began_at=described.began_at,
            judged_until=described.judged_until,
            last_seen_at=evidence.end,
            signal=cell.signal,
            category=cell.category,
            slice=slice_ or None,
            overlaps=evidence.overlaps,
            cause=evidence.cause,
            summary="",
            before=evidence.before,
            after=evidence.after,
            words=tuple(words),
            also=evidence.also,
            written_at=self._context.now(),
        )
        if evidence.overlaps and evidence.path == "hourly":
            evidence = replace(evidence, overlaps=true_overlaps(self._context, row, self._traffic))
        with naming(self._context):
            summary = named(evidence.summary(words if cell.signal == "topic" else (), slice_))
        return row.model_copy(update={"overlaps": evidence.overlaps, "summary": summary})

    def _place_of_topic(self, evidence: Evidence, traffic: Traffic) -> str:
        """Profiles count words in all traffic only, so a topic's slice is looked for in the requests."""
        counts = word_buckets.hits_by_slice(self._context.store, traffic, evidence.cell.category)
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


def _subject(evidence: Evidence) -> tuple[object, ...]:
    return evidence.cell, evidence.path, evidence.overlaps if evidence.path == "fast" else ()


def _logged(alert_id: str, step: _Step, now: datetime) -> AlertChangeRow:
    # A state is reached once. A headline can change often, and a batch that is retried must not repeat that.
    entry = zlib.crc32(f"{step.until} {step.why}".encode()) if step.state == "headline" else 0
    return AlertChangeRow(
        alert_id=alert_id,
        state=step.state,
        by="casemill",
        why=step.why,
        window_end=step.until,
        at=now,
        entry=entry,
    )
