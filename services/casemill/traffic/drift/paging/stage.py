"""Delivers alerts, apart from the step that finds them, so that no receiver delays detection."""

from casemill.platform.stage import Context, Outcome, Stage, Tick
from casemill.traffic.drift.paging.webhook import Webhook
from casemill_contracts.topics import IMPORTS


class PagingStage(Stage):
    name = "drift.paging"
    consumes = (IMPORTS,)  # a step has a leader only if it reads a topic
    tick_seconds = 2.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._webhook = Webhook(context)

    def tick(self, tick: Tick) -> Outcome:
        self._webhook.deliver()
        return Outcome()
