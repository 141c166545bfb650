"""Sessions in which personal data was reported. Each of their requests repeats what was said before it."""

from collections.abc import Sequence
from datetime import datetime

from casemill.platform.db.store import Store
from casemill.platform.db.table import Row, Table
from casemill.platform.db.tombstones import not_erased, target_key, target_key_sql
from casemill.platform.stage import Context
from casemill.traffic.redaction.flagged import stored_holds
from casemill.traffic.redaction.tables.leaks import held
from casemill.traffic.redaction.tables.samples import READABLE, SampleFacts, Withdrawal
from casemill_contracts.columns import Dimension


class WithdrawnSession(Row):
    """Its key is opaque and outlives erasure, because the session can go on."""

    table = Table(
        "withdrawn_sessions",
        owner="redaction",
        order_by="session_key, tenant",
        keep_earliest="at",
        retention=(),
        erase_by=(),
        tenant_filter="1",  # it only ever hides samples
    )
    session_key: str
    tenant: Dimension
    by: str
    at: datetime


def _keys(request: SampleFacts) -> list[str]:
    """A trace counts as a session of its own, because a late span can still change its sample's id."""
    return [target_key(request.app, id_) for id_ in (request.session_id, request.trace_key) if id_]


def withdrawals_for(context: Context, samples: Sequence[SampleFacts]) -> list[Withdrawal]:
    """For those of these that are in a withdrawn session. Two tenants may use one id for different sessions.

    A tenant is stored as a hash or by name, as the settings were, so the hashes are compared.
    """
    keys, hidden = [(sample, key) for sample in samples for key in _keys(sample)], context.key.hidden
    sessions = context.store.unfiltered.among(WithdrawnSession, "session_key", (key for _, key in keys))
    return [
        Withdrawal(sample_id=sample.sample_id, by=session.by, at=session.at)
        for sample, key in keys
        for session in sessions
        if session.session_key == key
        and (hidden(session.tenant) == hidden(sample.tenant) or "" in (session.tenant, sample.tenant))
    ]


def withdraw_sessions(store: Store, requests: Sequence[SampleFacts], by: str, at: datetime) -> None:
    """From now on, the deep pass withdraws whatever it freezes of these requests' sessions."""
    store.insert(
        WithdrawnSession(session_key=key, tenant=each.tenant, by=by, at=at)
        for each in requests
        for key in _keys(each)
    )


def withdrawn_among(context: Context, requests: Sequence[SampleFacts]) -> set[str]:
    """The sample ids of those whose text must not be shown, for good or for now, whether or not they are samples."""
    return withdrawn_for_good(context, requests) | {
        hold.sample_id for hold in stored_holds(context, requests)
    }


def withdrawn_for_good(context: Context, requests: Sequence[SampleFacts]) -> set[str]:
    own = context.store.unfiltered.among(Withdrawal, "sample_id", (each.sample_id for each in requests))
    return {row.sample_id for row in (*own, *withdrawals_for(context, requests))}


def readable_requests(store: Store, tenant: str) -> str:
    """The same as a condition on `requests`, which also leaves out those that are being erased.

    `tenant` is the SQL that gives the column `tenant` one spelling.
    """
    tests = [READABLE, not_erased("trace_key"), f"NOT ({held('trace_key')})"]
    if store.scalar("SELECT count() FROM withdrawn_sessions"):  # hashing every request takes time
        for key in map(target_key_sql, ("session_id", "trace_key")):
            tests += (
                f"({key}, {tenant}) NOT IN (SELECT session_key, {tenant} FROM withdrawn_sessions)",
                f"{key} NOT IN (SELECT session_key FROM withdrawn_sessions WHERE tenant = '')",
                f"(tenant != '' OR {key} NOT IN (SELECT session_key FROM withdrawn_sessions))",
            )
    return " AND ".join(tests)
