"""A server that runs hour after hour, and applications that send to it with their own delays and clocks."""

from contextlib import ExitStack
from datetime import timedelta
from itertools import count

from casemill.platform.stage import Tick
from tests.support.drift_traffic import HOUR, START
from tests.support.harness import Clock, running
from tests.support.rows import request_row

MINUTE = timedelta(minutes=1)
DAY = 24 * HOUR


class Server:
    """Times are hours after START. Only drift and the heartbeat get ticks, unless a test asks for all."""

    def __init__(self, settings):
        self.settings, self.clock, self._stack, self._ids = settings, Clock(), ExitStack(), count()
        self.start(0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _set(self, hour):
        self.clock.offset += START + hour * HOUR - self.clock()

    def start(self, hour):
        """Stops the one that runs, which is down from its last tick on."""
        self._stack.close()
        self._set(hour)
        self.casemill = self._stack.enter_context(running(self.settings, self.clock))

    def send(self, app, start, end, *, errors=0.0, rate=60, arriving=None, behind=timedelta(), **fields):
        """What an application does in a span of time. It arrives at once, or all together at `arriving`."""
        total, rows = round(rate * (end - start)), []
        for n in range(total):
            at = START + (start + (end - start) * (n + 0.5) / total) * HOUR
            rows.append(
                request_row(
                    f"r{next(self._ids)}",
                    app=app,
                    arrived_at=START + arriving * HOUR if arriving else at + timedelta(seconds=2),
                    error="Timeout" if int((n + 1) * errors) > int(n * errors) else None,
                    **{"started_at": at - behind} | fields,
                )
            )
        self.casemill.store.insert(rows)

    def tick(self, hour):
        """Four minutes later, when the grace period is over."""
        self._set(hour + 0.07)
        application = self.casemill.application
        for step in application.stages:
            if step.name in ("ingest.heartbeat", "drift"):
                application.runner.tick(step, Tick(self.clock(), self.clock()))

    def rows(self, *command):
        return self.casemill.cli(*command, "--json").rows

    def alerts(self):
        return [(a["signal"], a["slice"], a["state"]) for a in self.rows("drift")]

    def judged(self):
        """How many requests each closed window was judged on, by its hour."""
        rows = self.casemill.store.query(
            """SELECT dateDiff('hour', {start:DateTime64(6, 'UTC')}, window_start) AS hour, requests, position
            FROM drift_profiles WHERE series = 'live-3600s' ORDER BY hour""",
            start=START,
        )
        assert [row["position"] for row in rows] == list(range(len(rows)))
        return {row["hour"]: row["requests"] for row in rows}

    def overview(self):
        return " ".join(self.casemill.http.get("/").text.split())
