"""Keeps apart two batches that use the same custom ids. Nothing in their files names the batch."""

from collections.abc import Mapping, Sequence

from casemill.platform.stage import Context
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.hooks import FRAGMENT_IDS
from casemill.traffic.ingest.keys import fragment_id, trace_key
from casemill.traffic.ingest.otlp.export import take_export
from casemill.traffic.ingest.otlp.record import Record
from casemill_contracts.raw import RawFragment


def taken_by_another(
    batch: Batch, context: Context, halves: Mapping[int, Sequence[Record]], app: str | None
) -> dict[int, str]:
    """The positions of the lines whose side of the call is stored with other content, and their trace keys."""
    read = {}
    for position, records in halves.items():
        trial = Batch(batch.key, batch.origin, batch.now, batch.tenants)
        take_export(trial, records, (), app=app)
        events = [event for event in trial.outcome.events if isinstance(event, RawFragment)]
        if len(events) == len(records):
            call, side = (fragment_id(batch.key, event.fragment) for event in events)
            read[position] = trace_key(batch.key, events[0].trace), call, side
    stored = context.ask(FRAGMENT_IDS)(context.store.unfiltered, (key for key, _, _ in read.values()))
    taken = {}
    for position, (key, call, side) in read.items():
        known = stored.setdefault(key, [])
        if side in known and call not in known:
            taken[position] = key
        else:
            known += call, side
    return taken
