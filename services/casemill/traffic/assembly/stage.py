"""The stage: reads back the traces that have new fragments, and writes their requests."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial

from prometheus_client import Histogram

from casemill.lib.prices import Prices
from casemill.platform.stage import Context, Link, Outcome, Ref, Stage, Tick
from casemill.platform.tables.data_quality import DataFault
from casemill.traffic.assembly.hooks import DRAWN_AS, TOPIC_GIVER
from casemill.traffic.assembly.putting_off import LEAST, Accounts, PutOff, by_trace, put_off
from casemill.traffic.assembly.request import Assembled, after_erasure, assemble, is_rootless, under_trace_id
from casemill.traffic.assembly.sentences import named_attributes, without_sentences
from casemill.traffic.assembly.tables import RequestRow, holders, step_counts
from casemill.traffic.assembly.totals import NO_MODEL_CALL
from casemill.traffic.redaction.public import RecentTraces, Stored
from casemill_contracts.events.samples import DrawnTraceChanged
from casemill_contracts.events.traffic import FragmentStored, RequestAssembled
from casemill_contracts.raw import MAX_FRAGMENTS
from casemill_contracts.topics import REDACTED

log = logging.getLogger(__name__)


class Assembly(Stage):
    name = "assembly"
    consumes = (REDACTED,)
    max_batch = 4000
    linger_seconds = 1.5
    tick_seconds = 5.0
    span_per_item = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._named_attributes = named_attributes(context.settings)
        self._prices = Prices(context.settings.prices)
        self._accounts = Accounts(context.settings.grace)
        self._freshness = Histogram(
            "casemill_freshness_seconds",
            "Time from a live request's arrival until it can be queried.",
            buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600),
            registry=context.metrics,
        )

    def written(self, outcome: Outcome) -> None:
        now = self.context.now()
        for row in outcome.rows:
            if isinstance(row, RequestRow) and row.origin == "live" and not row.retracted:
                self._freshness.observe((now - row.arrived_at).total_seconds())

    def tick(self, tick: Tick) -> Outcome:
        return Outcome(events=[*put_off(self.context, tick.now)])

    def _traces(self, events: Sequence[FragmentStored], outcome: Outcome) -> dict[str, list[Stored]]:
        """Those that are to be assembled now."""
        now, grown = self.context.now(), by_trace(events)
        due = {key: self._accounts.due_at(key, own, now) for key, own in grown.items()}
        outcome.marks += (PutOff(trace_key=key, due_at=at) for key, at in due.items() if at > now)
        traces = self.context.shared(RecentTraces).read(key for key, at in due.items() if at <= now)
        long = {key for key, stored in traces.items() if len(stored) >= LEAST}
        for key in long:
            self._accounts.assembled(key, len(traces[key]), grown[key], now)
        # Also one that is asked for and has gone, or it would be asked for again and again.
        asked = {event.trace_key for event in events if not event.stamp}
        waited = self.context.store.among(PutOff, "trace_key", long | asked)
        outcome.marks += (row.model_copy(update={"done": 1}) for row in waited if not row.done)
        return traces

    def handle(self, events: Sequence[FragmentStored]) -> Outcome:
        outcome, requests = Outcome(links=list(_of_redaction(events))), list[Assembled]()
        store = self.context.store
        for key, stored in self._traces(events, outcome).items():
            outcome.rows += _faults(key, stored)
            try:
                if assembled := assemble(key, stored, self._prices):
                    requests.append(assembled)
                else:
                    outcome.rows += without_a_call(key, stored)
            except Exception:
                # It would fail again for the same fragments, and hold up every trace behind it.
                log.exception("Trace %s could not be assembled", key)
                at = stored[-1].arrived_at
                outcome.rows.append(DataFault(kind="lost", subject=key, reason="not_assembled", at=at))
        requests.sort(key=lambda each: (each.request.arrived_at, each.request.trace_key))
        # Only a trace that brings its own id can collide: a native record's key is made of its id.
        named = {r.trace_key: r.request_id for r, *_ in requests if r.trace_id not in ("", r.request_id)}
        held_by = holders(store, named.values())
        grown = [r.trace_key for r, *_ in requests if r.trace_id and r.version > 1]
        drawn_as = self.context.ask(DRAWN_AS)(store, grown)
        had_steps = step_counts(store, grown)
        erased, topic_of = store.barrier.keys(), self.context.ask(TOPIC_GIVER)(self.context)
        for assembled in requests:
            row, key = assembled.request, assembled.request.trace_key
            if key in named and held_by.setdefault((row.app, row.request_id), key) != key:
                outcome.rows.append(
                    DataFault(
                        kind="conflict", subject=key, reason="id_reused", app=row.app, at=row.arrived_at
                    )
                )
                assembled = under_trace_id(assembled)
            if topic_id := topic_of(assembled.text.conversation):
                assembled = assembled.with_facts(topic_id=topic_id)
            if erased:
                assembled = after_erasure(assembled, erased)
            if key in drawn_as:  # else a request id that comes late would make a second sample of it
                assembled = assembled.with_facts(sample_id=drawn_as[key])
                outcome.events.append(DrawnTraceChanged(trace_key=key))
            _add(outcome, without_sentences(assembled, self._named_attributes, self.context.key))
            # A late span can show two steps to be one.
            gone = range(len(assembled.steps), had_steps.get(key, 0))
            outcome.rows += (
                assembled.steps[0].model_copy(update={"position": n, "retracted": 1}) for n in gone
            )
        return outcome


def _of_redaction(events: Sequence[FragmentStored]) -> Iterator[Link]:
    for event in events:
        if event.stamp:
            made, source = Ref("request", event.trace_key), Ref("fragment", event.fragment_id)
            yield Link(made, source, event.request_id, trace_key=event.trace_key, stamp=event.stamp)


def _add(outcome: Outcome, assembled: Assembled) -> None:
    row = assembled.request
    # The request goes last, so that one that can be listed or drawn can also be read.
    outcome.rows += [assembled.text, *assembled.steps, row, *assembled.retractions]
    outcome.events.append(
        RequestAssembled(
            trace_key=row.trace_key,
            request_id=row.request_id,
            app=row.app,
            origin=row.origin,
            started_at=row.started_at,
            tenant=row.tenant,
            model=row.model,
            failed=row.error is not None,
        )
    )
    source = Ref("trace", row.trace_id) if row.trace_id else Ref("record", row.trace_key)
    outcome.links.append(
        Link(Ref("request", row.trace_key), source, row.request_id, row.sample_id, row.trace_key)
    )


def without_a_call(key: str, stored: Sequence[Stored]) -> Iterator[DataFault]:
    """It counts only for as long as no later span makes a request of the trace."""
    fragments = [each.fragment for each in stored if each.fragment]
    if len(fragments) == len(stored):
        has_ended = stored[0].origin == "import" or not is_rootless(fragments)
        causes = {each.unread for each in fragments if each.unread} | (
            {NO_MODEL_CALL} if has_ended else set()
        )
        for cause in sorted(causes):
            yield DataFault(
                kind="unread", subject=key, reason=cause, app=fragments[0].app, at=stored[0].arrived_at
            )


def _faults(key: str, stored: Sequence[Stored]) -> Iterator[DataFault]:
    first = stored[0].fragment
    fault = partial(DataFault, subject=key, app=first.app if first else "", at=stored[-1].arrived_at)
    if len(stored) > MAX_FRAGMENTS:
        yield fault(kind="rejected", reason="trace_too_large")
    if first and first.kind == "request" and len(stored) > 1:
        yield fault(kind="conflict", reason="id_reused")
    # Importing a file again is an ordinary thing to do, and no fault of the source.
    if repeats := sum(each.repeats for each in stored if each.origin == "live"):
        last_at = max(each.last_arrived_at or each.arrived_at for each in stored if each.repeats)
        yield fault(kind="duplicate", reason="sent_again", count=repeats, last_at=last_at)
