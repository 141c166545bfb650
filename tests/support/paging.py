"""Alerts for the tests of paging."""

from datetime import timedelta

from casemill.platform.stage import Tick
from casemill.traffic.drift.tables.alerts import AlertChangeRow, AlertRow
from casemill.traffic.drift.tables.mutes import MuteRow
from casemill_contracts.api.drift import Affected, Rise, SignalLevel


class Desk:
    """Writes alerts as the detectors would, and ticks the paging step alone."""

    def __init__(self, casemill):
        self.casemill, self.store, self.clock = casemill, casemill.store, casemill.clock
        (self.step,) = (each for each in casemill.application.stages if each.name == "drift.paging")

    def alert(self, alert_id, *states, **evidence):
        now, level = self.clock(), SignalLevel(value=0.01, low=0, high=0.02, count=900)
        fields = {
            "series": "live-3600s",
            "origin": "live",
            "signal": "error",
            "slice": "tenant=acme",
            "summary": "Error rate rose from 1% to 50% in tenant=acme",
            "apps": ("shop",),
            "affected": Affected(requests=412, among=830, sessions=96, users=71),
            "rose": (
                Rise(
                    kind="error",
                    name="RateLimitError",
                    before=0.005,
                    after=0.48,
                    requests_before=4,
                    requests_after=400,
                ),
            ),
            "new_versions": ("prompt_version=v8",),
            "began_at": now - timedelta(minutes=2),
            **dict.fromkeys(("window_start", "judged_until", "written_at"), now),
        }
        self.change(alert_id, *states)
        self.store.insert([AlertRow(alert_id=alert_id, before=level, after=level, **fields | evidence)])

    def change(self, alert_id, *states):
        now = self.clock()
        self.store.insert(
            AlertChangeRow(alert_id=alert_id, state=state, by="casemill", why="", window_end=now, at=now)
            for state in states
        )

    def mute(self, signal="error", **length):
        now = self.clock()
        until = now + timedelta(**length)
        self.store.insert(
            [MuteRow(mute_id=str(now), signal=signal, slices=(), by="sam", why="", at=now, until=until)]
        )

    def tick(self, **later):
        self.clock.advance(**later)
        self.casemill.application.runner.tick(self.step, Tick(self.clock(), None))

    def deliveries(self, alert_id):
        rows = self.casemill.cli("paging", "log", alert_id, "--json").rows
        return [(row["receiver"], row["news"], row["outcome"]) for row in rows]
