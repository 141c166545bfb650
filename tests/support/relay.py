"""A pipeline of two scripted steps, for testing what the transports promise."""

import threading
from contextlib import contextmanager
from unittest import mock

from casemill.app import ACCESS, CONSOLE, DOCTOR
from casemill.platform.service import Service
from casemill.platform.stage import Link, Outcome, Ref, Stage
from casemill.platform.tables.data_quality import DataFault
from casemill_contracts.events.samples import SampleDrawn
from casemill_contracts.events.traffic import FragmentStored
from casemill_contracts.topics import DRAWS, REDACTED


class Script:
    """Lets a test break the first step, and see what both did."""

    def __init__(self):
        self.before = lambda keys: None
        self.gate = threading.Event()
        self.gate.set()
        self.ticks = []
        self.on_tick = lambda: None
        self.tick_seconds = 0.05


@contextmanager
def relay():
    script = Script()

    class First(Stage):
        name, consumes, version = "first", (REDACTED,), "7"

        def handle(self, events):
            keys = [event.trace_key for event in events]
            script.gate.wait()
            script.before(keys)
            return Outcome(
                events=[
                    SampleDrawn(
                        sample_id=f"s-{key}", request_id=key, trace_key=key, draw_id="d", purpose="manual"
                    )
                    for key in keys
                ],
                links=[Link(Ref("sample", f"s-{key}"), Ref("request", key), key, f"s-{key}") for key in keys],
            )

    class Second(Stage):
        name, consumes = "second", (DRAWS,)
        tick_seconds = property(lambda self: script.tick_seconds)

        def handle(self, events):
            now = self.context.now()
            return Outcome(
                rows=[DataFault(kind="duplicate", subject=e.trace_key, reason="", at=now) for e in events]
            )

        def tick(self, tick):
            script.on_tick()
            script.ticks.append((self, tick))
            return Outcome()

    with mock.patch(
        "casemill.app.SERVICES",
        (CONSOLE, ACCESS, DOCTOR, Service("casemill.traffic.assembly", stages=(First, Second))),
    ):
        try:
            yield script
        finally:
            script.gate.set()


def send(casemill, *keys):
    casemill.context.pipeline.commit("test", Outcome(events=[FragmentStored(trace_key=key) for key in keys]))


def arrived(casemill):
    return sorted(row.subject for row in casemill.store.where(DataFault, "kind = 'duplicate'"))
