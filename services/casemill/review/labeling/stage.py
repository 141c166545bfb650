"""Puts samples and replay outputs in the queue."""

from collections.abc import Sequence

from casemill.platform.stage import Outcome, Stage, Tick
from casemill.review.labeling.guidelines import Guidelines
from casemill.review.labeling.planning import FOR_PEOPLE, queue_outputs, queue_samples
from casemill_contracts.events.runs import OutputQueued
from casemill_contracts.events.samples import SampleReady
from casemill_contracts.topics import OUTPUTS, SAMPLES


class Enqueue(Stage):
    name = "labeling"
    consumes = (SAMPLES, OUTPUTS)
    tick_seconds = 3600

    def tick(self, tick: Tick) -> Outcome:
        self.context.shared(Guidelines)  # so that a server records it at its start
        return Outcome()

    def handle(self, events: Sequence[SampleReady | OutputQueued]) -> Outcome:
        reasons: dict[str, str] = {}
        for event in events:
            if isinstance(event, SampleReady) and event.purpose in FOR_PEOPLE:
                reasons.setdefault(event.sample_id, event.purpose)
        outcome = queue_samples(self.context, reasons)
        outputs = [event.output_id for event in events if isinstance(event, OutputQueued)]
        outcome.extend(queue_outputs(self.context, outputs))
        return outcome
