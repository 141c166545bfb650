"""The deep pass: the one door through which a request's text becomes readable."""

import logging
from collections.abc import Sequence

from casemill.lib.errors import TRANSIENT
from casemill.lib.ids import content_hash
from casemill.platform.step import Link, Outcome, Ref, Step
from casemill.platform.tables.data_quality import DataFault, Kind
from casemill.traffic.redaction.hooks import ASSEMBLED
from casemill.traffic.redaction.tables.fragments import removed_from
from casemill.traffic.redaction.tables.samples import SampleFacts, SampleRow, content_hashes
from casemill.traffic.redaction.tables.sessions import withdrawals_for
from casemill_contracts.chat import Conversation
from casemill_contracts.events.samples import SampleDrawn, SampleReady
from casemill_contracts.topics import DRAWS

log = logging.getLogger(__name__)


class DeepPass(Step):
    name = "redaction.deep"
    consumes = (DRAWS,)
    max_batch = 100

    def handle(self, events: Sequence[SampleDrawn]) -> Outcome:
        hashes = content_hashes(self.context.store, (event.sample_id for event in events))
        outcome = self._freeze({e.trace_key: e.sample_id for e in events if e.sample_id not in hashes})
        hashes |= {row.sample_id: row.content_hash for row in outcome.rows if isinstance(row, SampleRow)}
        frozen = [row for row in outcome.rows if isinstance(row, SampleRow)]
        outcome.rows[:0] = withdrawals_for(self.context.store, frozen)  # first, so that none is ever readable
        for event in events:
            if event.sample_id in hashes:
                draw = event.model_dump(include={"sample_id", "request_id", "draw_id", "purpose"})
                outcome.events.append(SampleReady(**draw, content_hash=hashes[event.sample_id]))
                made, source = Ref("sample", event.sample_id), Ref("draw", event.draw_id)
                outcome.links.append(Link(made, source, event.request_id, event.sample_id, event.trace_key))
        return outcome

    def _freeze(self, sample_ids: dict[str, str]) -> Outcome:
        """A sample, or else a fault, for each trace key. An erased request gets neither."""
        store = self.context.store
        requests = self.context.ask(ASSEMBLED)(store, sample_ids)
        removed = removed_from(store, (request.trace_key for request, text in requests if text))
        return Outcome(
            rows=[
                self._fault(request, "lost", "text_expired")
                if text is None
                else self._sample(
                    sample_ids[request.trace_key], request, text, removed.get(request.trace_key, ())
                )
                for request, text in requests
            ]
        )

    def _sample(
        self, sample_id: str, request: SampleFacts, text: Conversation, removed: Sequence[str]
    ) -> SampleRow | DataFault:
        redactor = self.context.redactor
        try:
            conversation = redactor.record(text, deep=True, removed=removed).model
        except TRANSIENT:
            raise
        except Exception as error:
            log.warning("Sample %s was withheld (%s)", sample_id, type(error).__name__)
            return self._fault(request, "withheld", "deep_pass")
        return SampleRow(
            **request.model_dump(exclude={"sample_id"}),
            sample_id=sample_id,
            frozen_at=self.context.now(),
            content_hash=content_hash(conversation),
            conversation=conversation,
        )

    def _fault(self, request: SampleFacts, kind: Kind, reason: str) -> DataFault:
        return DataFault(
            kind=kind, subject=request.trace_key, reason=reason, app=request.app, at=self.context.now()
        )
