"""Sends what any process had to leave in the store while Kafka was away. Every installation runs ingest."""

from casemill.platform.stage import Outcome, Stage, Tick
from casemill.platform.tables.unsent import unsent


class Resend(Stage):
    name = "ingest.resend"
    tick_seconds = 10.0

    def tick(self, tick: Tick) -> Outcome:
        return unsent(self.context.store)
