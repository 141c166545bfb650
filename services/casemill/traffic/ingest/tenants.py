"""Keeps a sender that is limited to tenants out of other tenants' traces."""

from casemill.platform.stage import Context
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.hooks import NAMING_OTHER_TENANTS
from casemill.traffic.ingest.keys import trace_key
from casemill_contracts.raw import RawFragment


def refuse_foreign_traces(batch: Batch, context: Context) -> None:
    """A span joins its trace by id alone, and could otherwise move that request to the sender's tenant."""
    if not context.tenants:
        return
    by_key = {trace_key(batch.key, trace): trace for trace in batch.sizes}
    found = context.ask(NAMING_OTHER_TENANTS)(context.store.unfiltered, by_key, context.stored_tenants)
    foreign = {by_key[key] for key in found}
    spans = (
        event for event in batch.outcome.events if isinstance(event, RawFragment) and event.trace in foreign
    )
    batch.refuse("wrong_tenant", [(event, "its trace is another tenant's") for event in spans])
