"""The deep pass over a request that was drawn, which freezes it as a sample."""

from collections.abc import Sequence, Set
from functools import partial

from casemill.lib.ids import content_hash
from casemill.platform.stage import Link, Outcome, Ref, Stage, Tick
from casemill.platform.tables.data_quality import DataFault, Kind
from casemill.privacy.walk import free_texts
from casemill.traffic.redaction.comments import comments_to_keep
from casemill.traffic.redaction.flagged import any_open, flags_on, stored_holds
from casemill.traffic.redaction.hooks import ASSEMBLED
from casemill.traffic.redaction.refresh import in_use, refreshed
from casemill.traffic.redaction.tables.fragments import removed_from
from casemill.traffic.redaction.tables.leaks import Hold
from casemill.traffic.redaction.tables.samples import SampleFacts, SampleRow, content_hashes
from casemill.traffic.redaction.tables.sessions import withdrawals_for
from casemill.traffic.redaction.withholding import unless_withheld
from casemill_contracts.chat import Conversation
from casemill_contracts.events.samples import SampleDrawn, SampleReady, SampleRefreshed
from casemill_contracts.events.traffic import ImportClosed
from casemill_contracts.topics import DRAWS, IMPORTS


class DeepPass(Stage):
    name = "redaction.deep"
    consumes = (DRAWS, IMPORTS)
    tick_seconds = 300
    max_batch = 100

    def handle(self, events: Sequence[SampleDrawn | ImportClosed]) -> Outcome:
        outcome = self._drawn([event for event in events if isinstance(event, SampleDrawn)])
        if any(isinstance(event, ImportClosed) for event in events):  # without a server there are no ticks
            outcome.rows += comments_to_keep(self.context)
        return outcome

    def tick(self, tick: Tick) -> Outcome:
        return Outcome(rows=[*comments_to_keep(self.context)])

    def _drawn(self, events: Sequence[SampleDrawn]) -> Outcome:
        hashes = content_hashes(self.context.store, (event.sample_id for event in events))
        due = (event for event in events if event.refresh or event.sample_id not in hashes)
        outcome = self._freeze({event.sample_id: event.trace_key for event in due}, hashes.keys())
        frozen = [row for row in outcome.rows if isinstance(row, SampleRow)]
        hashes |= {row.sample_id: row.content_hash for row in frozen}
        # Before the samples: a stored one is not frozen again, and a withdrawn one must never be readable.
        outcome.rows[:0] = [
            *comments_to_keep(self.context, frozen),
            *self._holds(frozen),
            *withdrawals_for(self.context, frozen),
        ]
        for event in events:
            if event.sample_id in hashes:
                draw = event.model_dump(include={"sample_id", "request_id", "draw_id", "purpose"})
                outcome.events.append(SampleReady(**draw, content_hash=hashes[event.sample_id]))
                made, source = Ref("sample", event.sample_id), Ref("draw", event.draw_id)
                outcome.links.append(Link(made, source, event.request_id, event.sample_id, event.trace_key))
        return outcome

    def _holds(self, samples: Sequence[SampleRow]) -> list[Hold]:
        context = self.context
        holds = stored_holds(context, samples)
        for each in samples if any_open(context) else ():
            for leak in flags_on(context, free_texts(each.conversation)):
                holds.append(leak.hold(each.trace_key, each.sample_id, each.tenant, in_sample=True))
        return holds

    def _freeze(self, trace_keys: dict[str, str], frozen: Set[str]) -> Outcome:
        """A sample, or else a fault, for each sample id. An erased request gets neither."""
        store = self.context.store
        requests = {
            r.trace_key: (r, text) for r, text in self.context.ask(ASSEMBLED)(store, trace_keys.values())
        }
        removed = removed_from(store, (key for key, (_, text) in requests.items() if text))
        made: dict[str, SampleRow | DataFault] = {}
        for sample_id, key in trace_keys.items():
            request, text = requests.get(key, (None, None))
            if request and text:
                made[sample_id] = self._sample(sample_id, request, text, removed.get(key, ()))
            elif request and sample_id not in frozen:
                made[sample_id] = self._fault(request, "lost", "text_expired")
        # After the slow part, so that whoever opened a sample meanwhile is counted.
        earlier = store.among(SampleRow, "sample_id", made.keys() & frozen)
        seen = in_use(store, (old.sample_id for old in earlier))
        for old in earlier:
            new, request = made[old.sample_id], requests[old.trace_key][0]
            whole = new if isinstance(new, SampleRow) else None
            made[old.sample_id] = refreshed(old, request, whole, keep_text=old.sample_id in seen)
        told = (SampleRefreshed(sample_id=old.sample_id, request_id=old.request_id) for old in earlier)
        return Outcome(rows=list(made.values()), events=[*told])

    def _sample(
        self, sample_id: str, request: SampleFacts, text: Conversation, removed: Sequence[str]
    ) -> SampleRow | DataFault:
        deep_pass = partial(self.context.redactor.record, text, deep=True, removed=removed)
        if (redacted := unless_withheld(f"Sample {sample_id}", deep_pass)) is None:
            return self._fault(request, "withheld", "deep_pass")
        return SampleRow(
            **request.model_dump(exclude={"sample_id"}),
            sample_id=sample_id,
            frozen_at=self.context.now(),
            content_hash=content_hash(redacted.model),
            conversation=redacted.model,
        )

    def _fault(self, request: SampleFacts, kind: Kind, reason: str) -> DataFault:
        return DataFault(
            kind=kind, subject=request.trace_key, reason=reason, app=request.app, at=self.context.now()
        )
