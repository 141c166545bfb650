"""The fast path on live traffic.

Each look starts from the detector as it was a few minutes ago, and reads those minutes again. So a request whose
spans came one by one counts once, as what it has become. Whatever starts or ends an incident is stored at once
with the detector that found it, and is never judged again.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import datetime, timedelta

from casemill.platform.db.times import EPOCH, MOMENT, window_start
from casemill.platform.stage import Context
from casemill.traffic.drift.alerting import AlertWriter
from casemill.traffic.drift.fast.detector import Detector
from casemill.traffic.drift.fast.findings import Finding, FindingUpdate
from casemill.traffic.drift.fast.reading import StoredTraffic
from casemill.traffic.drift.fast.running.coordination import alerting_lock, known_alerts
from casemill.traffic.drift.fast.running.episodes import Episodes
from casemill.traffic.drift.fast.steps import STEP
from casemill.traffic.drift.live.arrivals import Timing
from casemill.traffic.drift.live.downtime import downtime
from casemill.traffic.drift.live.windows import live_series
from casemill.traffic.drift.probe import StoredProbe
from casemill.traffic.drift.tables.clocks import DELAY, clocks_since
from casemill.traffic.drift.tables.fast import FastRow, latest_row, latest_write
from casemill.traffic.drift.traffic import SLICE_NAMES, Traffic

_READ_AGAIN = timedelta(minutes=3)
_SAVE_EVERY = timedelta(minutes=5)
_WARM_UP = timedelta(hours=26)
"""A day and a little, for the detector to know each hour's volume."""
_MISSED_BEATS = timedelta(seconds=25)
_LATE_SECONDS = 120


class LiveRun:
    """After a failure its memory may be ahead of the store, and it must be dropped."""

    def __init__(self, context: Context) -> None:
        self._context, self._store, self._timing = context, context.store, Timing.of(context.settings)
        self._name = live_series(context).series
        self._row: FastRow | None = None
        """As it was last read or written."""
        self._settled_state = ""
        self._episodes = Episodes(self._name, self._timing.window)
        self.judged_until = EPOCH

    def advance(self, settled: datetime) -> bool:
        """Judge the steps that are complete. Returns whether an alert has changed."""
        head = window_start(settled, STEP)
        if head <= self.judged_until:
            return False
        if not self._is_current():
            self._load()
        detector = self._detector(head)
        changed = detector is not None and self._judge(detector, self._traffic(detector.judged_until, head))
        self.judged_until = head
        return changed

    def _is_current(self) -> bool:
        """Another worker may have led in between."""
        own = (self._row.revision, self._row.written_at) if self._row else None
        return latest_write(self._store, self._name) == own

    def _load(self) -> None:
        self._row = row = latest_row(self._store, self._name)
        self._settled_state = row.detector if row else ""
        self._episodes = Episodes(self._name, self._timing.window, row.episodes if row else ())

    def _detector(self, head: datetime) -> Detector | None:
        """None until there has been traffic."""
        if self._settled_state:
            return Detector.load(self._settled_state)
        first = self._store.scalar(
            f"""SELECT minOrNull(arrived_at) FROM requests
            WHERE origin = 'live' AND arrived_at >= {{since:{MOMENT}}} SETTINGS final = 0""",
            since=head - _WARM_UP,
        )
        return Detector(window_start(min(datetime.fromisoformat(first), head), STEP)) if first else None

    def _traffic(self, start: datetime, end: datetime) -> Traffic:
        attributes, clocks = (
            self._context.settings.drift.attributes,
            clocks_since(self._store, start - _WARM_UP),
        )
        return Traffic("live", start, end, self._timing.window, attributes, clocks=clocks)

    def _blind(self, head: datetime) -> list[tuple[datetime, datetime]]:
        down = downtime(self._store, self._timing)
        blind = [(gap.start, gap.end) for gap in down.gaps]
        if down.up_until and down.up_until + _MISSED_BEATS < head:
            blind.append((down.up_until, head))
        return blind

    def _judge(self, detector: Detector, traffic: Traffic) -> bool:
        source, blind, head = StoredTraffic(self._store, traffic), self._blind(traffic.end), traffic.end
        news = list(detector.advance(source, head - _READ_AGAIN, blind=blind))
        state = detector.dump()
        news += detector.advance(source, head, blind=blind)
        news = self._without_lag(news, detector, traffic)
        if self._row is None:
            news = _still_going(news, detector.open)
        episodes = self._episodes
        # What is read again must not describe an alert again.
        seen = {each.key: each.judged_until for each in episodes.all}
        news = [n for n in news if n.kind != "changed" or n.at > seen.get(n.finding.key, EPOCH)]
        standing = _standing(episodes)
        with alerting_lock(self._context) if any(n.kind == "started" for n in news) else nullcontext():
            if news or episodes.open:
                known = known_alerts(self._store, live_series(self._context), episodes)
                episodes.hear(news, known, StoredProbe(self._store, traffic), head)
                for episode in episodes.close_decided(known, head + STEP):
                    if any(each.key == episode.key for each in detector.open):
                        (detector.accept if episode.accepted else detector.resolve)(episode.key)
            turned = _standing(episodes) != standing or any(n.kind != "changed" for n in news)
            self._settled_state = detector.dump() if turned else state
            if turned or self._is_due(detector):
                # First, so that after a crash the same alert is told again, and not another.
                if not self._is_current():
                    self._load()
                    return False
                self._store.insert([self._next_row(detector)])
        return self._tell(traffic)

    def _is_due(self, detector: Detector) -> bool:
        row = self._row
        began_watching = row is not None and not row.signals and detector.signals > 0
        return row is None or began_watching or detector.judged_until - row.judged_until >= _SAVE_EVERY

    def _next_row(self, detector: Detector) -> FastRow:
        self._row = FastRow(
            series=self._name,
            revision=self._row.revision + 1 if self._row else 1,
            judged_until=detector.judged_until,
            signals=detector.signals,
            detector=self._settled_state,
            episodes=tuple(each.model_copy() for each in self._episodes.all),
            written_at=self._context.now(),
        )
        return self._row

    def _tell(self, traffic: Traffic) -> bool:
        if all(each.told for each in self._episodes.all):
            return False
        writer = AlertWriter(self._context, live_series(self._context), traffic)
        self._episodes.tell(writer)
        self._context.pipeline.commit("drift.fast", writer.outcome())
        return True

    def _without_lag(
        self, news: list[FindingUpdate], detector: Detector, traffic: Traffic
    ) -> list[FindingUpdate]:
        """A source whose requests arrive, however old their dates, is not silent."""
        for finding in [each for each in detector.open if each.silent and self._delivers(each, traffic)]:
            detector.resolve(finding.key)
            news = [each for each in news if each.finding.key != finding.key]
            news.append(FindingUpdate("ended", traffic.end, finding, "Requests are arriving again, late"))
        return news

    def _delivers(self, silence: Finding, traffic: Traffic) -> bool:
        return bool(
            self._store.scalar(
                f"""SELECT 1 FROM requests WHERE origin = 'live' AND arrived_at >= {{since:{MOMENT}}}
                AND {DELAY} > {_LATE_SECONDS} AND has({SLICE_NAMES}, {{slice:String}}) LIMIT 1 SETTINGS final = 0""",
                since=silence.onset + STEP,
                slice=silence.cell.slice,
                attributes=list(traffic.attributes),
            )
        )


def _still_going(news: Sequence[FindingUpdate], going: Sequence[Finding]) -> list[FindingUpdate]:
    """Of the past, only the starts of what has not ended, as it stands now."""
    now = {each.key: each for each in going}
    started = (each for each in news if each.kind == "started" and each.finding.key in now)
    return [FindingUpdate("started", each.at, now[each.finding.key], each.why) for each in started]


def _standing(episodes: Episodes) -> list[tuple[object, ...]]:
    return [(each.key, each.left_over, each.closed_at) for each in episodes.open]
