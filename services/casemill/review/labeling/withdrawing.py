"""What a report of personal data reaches: the sample, and every other one of its session."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from casemill.platform.db.store import Store
from casemill.platform.stage import Context
from casemill.traffic.redaction.public import SampleFacts, withdraw, withdraw_sessions, withdrawals_for


def withdraw_with_session(context: Context, sample_id: str, by: str, at: datetime) -> dict[str, str]:
    """Returns the request id of each sample that this covers. It is safe to repeat."""
    if not sample_id:  # the output of a written case
        return {}
    store = context.store.unfiltered
    store.insert([withdraw(sample_id, by, at)])
    own = _drawn(store, "sample_id = {id:String}", id=sample_id)
    return {sample_id: ""} | withdraw_requests(context, own, by, at)


def withdraw_requests(context: Context, own: Sequence[SampleFacts], by: str, at: datetime) -> dict[str, str]:
    """The same for requests, which need not be samples."""
    store = context.store.unfiltered
    # The session goes first: a draw is then either found below, or meets it in the deep pass.
    withdraw_sessions(store, own, by, at)
    sessions = sorted({each.session_id for each in own} - {""})
    others = _drawn(store, "session_id IN {ids:Array(String)}", ids=sessions) if sessions else []
    rows = withdrawals_for(context, [*own, *others])
    store.insert(rows)
    requests = {each.sample_id: each.request_id for each in (*own, *others)}
    return {row.sample_id: requests[row.sample_id] for row in rows}


def _drawn(store: Store, condition: str, **parameters: Any) -> list[SampleFacts]:
    """Samples, and requests that are on their way to becoming one."""
    facts = ", ".join(SampleFacts.model_fields)
    sql = f"""
        SELECT {facts} FROM samples WHERE {condition} UNION ALL
        SELECT {facts} FROM requests WHERE {condition} AND sample_id IN (SELECT sample_id FROM draws)
    """
    return store.select(SampleFacts, sql, **parameters)
