"""The OpenTelemetry Collector's Kafka topics.

Its batches need no key: the fragments of a trace are keyed here, and so meet again in assembly.
"""

from collections.abc import Sequence

from casemill.lib.errors import BadInput, TooLarge
from casemill.platform.stage import Outcome, Stage
from casemill.traffic.ingest.otlp.export import read_export, undecodable
from casemill_contracts.collector import CollectorBatch
from casemill_contracts.topics import COLLECTOR_LOGS, COLLECTOR_SPANS


class Collector(Stage):
    name = "ingest.collector"
    consumes = (COLLECTOR_SPANS, COLLECTOR_LOGS)
    max_batch = 20
    span_per_item = False

    def handle(self, events: Sequence[CollectorBatch]) -> Outcome:
        outcome = Outcome()
        for event in events:
            try:
                batch = read_export(
                    self.context, event.signal, event.body, is_json=event.body.startswith(b"{")
                )
            except (BadInput, TooLarge):
                outcome.extend(undecodable(self.context, event.body))
            else:
                outcome.extend(batch.outcome)
        return outcome
