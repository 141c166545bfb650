"""Turns the detector's news into alerts that it shares with the hourly path."""

import math
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from casemill.lib.ids import derive_id
from casemill.traffic.drift.alerting import AlertWriter
from casemill.traffic.drift.explanation import Evidence
from casemill.traffic.drift.fast.findings import Finding, FindingUpdate
from casemill.traffic.drift.fast.running import recovery
from casemill.traffic.drift.fast.running.matching import KnownAlerts, confirmed_incident, is_about
from casemill.traffic.drift.probe import Probe
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.drift.tables.fast import Episode
from casemill_contracts.api.drift import SignalLevel

_KEPT = timedelta(days=3)
"""After its end, for an hourly path that is behind."""


class Episodes:
    def __init__(self, series: str, width: timedelta, stored: Iterable[Episode] = ()) -> None:
        self._series, self._width = series, width
        self.all = [each.model_copy() for each in stored]

    @property
    def open(self) -> list[Episode]:
        return [each for each in self.all if each.closed_at is None]

    def hear(self, news: Iterable[FindingUpdate], known: KnownAlerts, probe: Probe, until: datetime) -> None:
        """Take in what the detector made of the traffic up to a time."""
        for each in news:
            self._check_recovery(probe, each.at)
            episode = next((e for e in self.open if e.key == each.finding.key and not e.fell_at), None)
            if each.kind == "started" and episode is None:
                self._start(each, known)
            elif episode:
                episode.evidence, episode.judged_until, episode.told = _evidence(each.finding), each.at, False
                if not episode.earlier_shift:
                    _follow_headline(episode)
                if each.kind == "ended":
                    episode.fell_at, episode.next_look = min(each.finding.until, each.at), each.at
                    episode.why_closed = each.why
        self._check_recovery(probe, until)
        self.all = [e for e in self.all if not (e.told and e.closed_at and e.closed_at < until - _KEPT)]

    def close_decided(self, known: KnownAlerts, by: datetime) -> list[Episode]:
        """Close those whose alert a person or the hourly path had closed by then, and return them."""
        decided = [each for each in self.open if (at := known.status(each.alert_id).closed_at) and at <= by]
        for episode in decided:
            _, episode.accepted, episode.closed_at = known.status(episode.alert_id)
            episode.told = True
        return decided

    def tell(self, writer: AlertWriter) -> None:
        """Saying it twice changes nothing."""
        for episode in self.all:
            if episode.told:
                continue
            name = episode.alert_id
            writer.describe(
                name,
                episode.evidence,
                began_at=episode.began_at,
                raised_at=episode.raised_at,
                judged_until=episode.judged_until,
            )
            if not episode.page_told:
                writer.change(name, "page", episode.why, episode.paged_at)
            if episode.resolved_at:
                writer.change(name, "resolved", episode.why_closed, episode.resolved_at)
            episode.told = episode.page_told = True

    def _start(self, news: FindingUpdate, known: KnownAlerts) -> None:
        key, found = news.finding.key, _evidence(news.finding)
        episode = Episode(
            key=key,
            alert_id=derive_id("alr", self._series, "fast", key),
            evidence=found,
            began_at=found.start,
            raised_at=news.at,
            paged_at=news.at,
            judged_until=max(news.at, found.end),
            why=news.why,
            cell=found.cell,
        )
        _follow_headline(episode)
        if fallen := next((each for each in self.open if self._flares_up(each, found, known)), None):
            episode = fallen.model_copy(
                update={
                    "key": key,
                    "evidence": found,
                    "judged_until": news.at,
                    "fell_at": None,
                    "next_look": None,
                    "told": False,
                }
            )
            episode.earlier_shift, episode.left_over = fallen.left_over or fallen.earlier_shift, 0
            self.all.remove(fallen)
        elif (incident := confirmed_incident(key, found, known, self._width)) and all(
            each.alert_id != incident.alert_id for each in self.all
        ):
            episode.alert_id, episode.raised_at = incident.alert_id, incident.window_start
            if incident.began_at + self._width <= found.start and incident.usual is not None:
                episode.began_at, episode.cell = incident.began_at, incident.cell
                episode.usual, episode.shift = incident.usual, incident.shift
                episode.earlier_shift = incident.shift
        self.all.append(episode)

    @staticmethod
    def _flares_up(episode: Episode, found: Evidence, known: KnownAlerts) -> bool:
        """The alert is still open, and so takes it, unless that would wake nobody."""
        same = episode.fell_at is not None and is_about(found, episode.signals, episode.slices)
        return same and not known.status(episode.alert_id).acknowledged

    def _check_recovery(self, probe: Probe, until: datetime) -> None:
        for episode in self.open:
            while (now := episode.next_look) and now <= until:
                if recovery.is_back_to_normal(episode, probe, now):
                    episode.closed_at = now if episode.left_over else episode.fell_at
                    episode.resolved_at, episode.next_look, episode.told = now, None, False


def _follow_headline(episode: Episode) -> None:
    found = episode.evidence
    signal = SIGNALS[found.cell.signal]
    before, after = (
        math.log1p(each.value * signal.scale) if signal.kind == "size" else each.value
        for each in (found.before, found.after)
    )
    episode.cell, episode.usual, episode.shift = found.cell, before, after - before


def _evidence(finding: Finding) -> Evidence:
    return Evidence(
        cell=finding.cell,
        overlaps=finding.overlaps,
        before=_a_minute(finding.before) if finding.silent else finding.before,
        after=_a_minute(finding.after) if finding.silent else finding.after,
        start=finding.onset,
        end=finding.until,
        path="fast",
        silent=finding.silent,
        also=finding.also,
    )


def _a_minute(level: SignalLevel) -> SignalLevel:
    return replace(level, value=level.value / 60, low=level.low / 60, high=level.high / 60)
