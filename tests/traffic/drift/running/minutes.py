"""Traffic minute by minute, for both paths. Times are minutes after START."""

import random
from datetime import timedelta

from casemill.platform.stage import Tick
from tests.support.drift_traffic import START
from tests.support.rows import request_row
from tests.traffic.drift.live import MINUTE, Server

TENANTS = ("acme", "birch", "cedar")


def requests(start, end, errors=(), *, pace=3.0, arrived=None, behind=0, **fields):
    """`errors` are rates by tenant, which are otherwise 1%. A session has three requests."""
    errors = dict(errors)
    for n in range(round(start * 60 * pace), round(end * 60 * pace)):
        at, tenant = START + timedelta(seconds=n / pace), TENANTS[n % 3]
        # The name seeds the error, so it must not hold the date.
        name = f"{fields.get('app', 'shop')}-{fields.get('origin', 'live')}-{round(n / pace * 1e6)}"
        yield request_row(
            name,
            tenant=tenant,
            session_id=f"{tenant}-{pace}-{n // 9}",
            started_at=at - behind * MINUTE,
            arrived_at=START + arrived * MINUTE if arrived else at + timedelta(seconds=1),
            error="Timeout" if random.Random(name).random() < errors.get(tenant, 0.01) else None,
            **fields,
        )


class Minutes(Server):
    minute = 0.0
    pace = 3.0

    def look(self, minute, steps=("ingest.heartbeat", "drift.fast", "drift")):
        self.minute = minute
        self._set(minute / 60 + 0.001)
        application = self.casemill.application
        for name in steps:
            (step,) = (each for each in application.stages if each.name == name)
            application.runner.tick(step, Tick(self.clock(), self.clock()))

    def run(self, minutes, errors=(), every=1, **options):
        """The traffic of some minutes, with a look after every so many."""
        end = self.minute + minutes
        while self.minute < end:
            until = min(self.minute + every, end)
            self.casemill.store.insert(requests(self.minute, until, errors, **{"pace": self.pace} | options))
            self.look(until)

    def restart(self, down=0):
        self.start((self.minute + down) / 60 + 0.001)
        self.minute += down

    def stories(self):
        """Each alert's slice and the states that it went through, the oldest first."""
        alerts = sorted(self.casemill.api.rows("/v1/drift/alerts"), key=lambda each: each["window_start"])
        return [(a["slice"], [c["state"] for c in a["history"] if c["state"] != "headline"]) for a in alerts]

    def decide(self, action):
        alert = next(self.casemill.api.rows("/v1/drift/alerts"))
        self.casemill.api.post(f"/v1/drift/alerts/{alert['alert_id']}/{action}", {"why": "Seen"})
