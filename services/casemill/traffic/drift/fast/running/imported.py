"""The fast path on an import. It keeps step with the windows, so that each path hears of the other as it would live."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from itertools import takewhile

from pydantic import BaseModel

from casemill.platform.db.times import EPOCH, window_start
from casemill.platform.stage import Context
from casemill.traffic.drift.alerting import AlertWriter
from casemill.traffic.drift.fast.detector import Detector
from casemill.traffic.drift.fast.reading import StoredTraffic
from casemill.traffic.drift.fast.running.coordination import known_alerts
from casemill.traffic.drift.fast.running.episodes import Episodes
from casemill.traffic.drift.fast.running.matching import KnownAlerts
from casemill.traffic.drift.fast.steps import STEP
from casemill.traffic.drift.probe import StoredProbe
from casemill.traffic.drift.tables.fast import Episode, FastRow, latest_row
from casemill.traffic.drift.tables.series import Incident, Series
from casemill.traffic.drift.traffic import Traffic


class _Dates(BaseModel):
    first: datetime
    early: datetime
    late: datetime
    last: datetime


class ImportRun:
    def __init__(self, context: Context, series: Series, traffic: Traffic) -> None:
        assert traffic.arrived
        self._context, self._traffic, self._closed_at = context, traffic, traffic.arrived[1]
        self._probe, row = StoredProbe(context.store, traffic), latest_row(context.store, series.series)
        self._episodes = Episodes(series.series, series.width, row.episodes if row else ())
        self._known = known_alerts(context.store, series, self._episodes)
        self._is_done = row is not None and row.closed_at >= self._closed_at
        dates = self._dates()
        self._detector = Detector.load(row.detector) if row else Detector(window_start(dates.first, STEP))
        # What a person resolved is followed in silence, since this traffic is from before they did.
        for episode in self._episodes.close_decided(self._known, context.now()):
            if episode.accepted and any(each.key == episode.key for each in self._detector.open):
                self._detector.accept(episode.key)
        # A file says nothing of the time around it, and a stray date must not make a silence of that.
        blind = [(EPOCH, dates.early), (dates.late, traffic.end)]
        source = StoredTraffic(context.store, traffic)
        self._news = [] if self._is_done else list(self._detector.advance(source, dates.last, blind=blind))

    def _dates(self) -> _Dates:
        return self._context.store.select(
            _Dates,
            f"""SELECT min(started_at) AS first, max(started_at) AS last,
                quantileExactLow(0.01)(started_at) AS early, quantileExactLow(0.99)(started_at) AS late
            FROM requests WHERE {self._traffic.condition}""",
            **self._traffic.parameters,
        )[0]

    def episodes(
        self, until: datetime, incidents: Sequence[Incident], writer: AlertWriter
    ) -> Sequence[Episode]:
        if not self._is_done:
            due = list(takewhile(lambda each: each.at <= until, self._news))
            del self._news[: len(due)]
            ended = {each.alert_id for each in incidents if each.ended is not None}
            for episode in self._episodes.open:
                if episode.left_over and episode.alert_id in ended:
                    episode.closed_at = until - self._traffic.width
            known = KnownAlerts(incidents, until - self._traffic.width, self._known.statuses)
            self._episodes.hear(due, known, self._probe, min(until, self._detector.judged_until))
            self._episodes.close_decided(known, self._context.now())
            self._episodes.tell(writer)
        return self._episodes.all

    def unchanged(self) -> AbstractContextManager[None]:
        return nullcontext()

    def finish(self, series: Series) -> None:
        """The row comes last: until it is there, a crash has the same findings told again."""
        if self._is_done:
            return
        writer = AlertWriter(self._context, series, self._traffic)
        self.episodes(max(self._detector.judged_until, series.closed_until), series.incidents, writer)
        outcome = writer.outcome()
        outcome.marks.append(
            FastRow(
                series=series.series,
                closed_at=self._closed_at,
                judged_until=self._detector.judged_until,
                signals=self._detector.signals,
                detector=self._detector.dump(),
                episodes=tuple(self._episodes.all),
                written_at=self._context.now(),
            )
        )
        self._context.pipeline.commit("drift", outcome)
