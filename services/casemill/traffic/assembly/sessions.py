"""Sessions: their ranking, and one session's turns."""

from collections.abc import Iterator

from casemill.lib.key import SHORTENED
from casemill.platform.db.store import Store
from casemill.platform.db.times import MOMENT
from casemill.platform.web.auth import Caller
from casemill.traffic.assembly.definitions import BAD_FEEDBACK, TOOL_FAILURE
from casemill.traffic.assembly.feedback import feedback_of
from casemill.traffic.assembly.filters import bind
from casemill.traffic.assembly.selection import matching
from casemill.traffic.assembly.tables import RequestRow
from casemill.traffic.assembly.tenants import organisations
from casemill_contracts.api.sessions import ListedSession, SessionRanking

_TURNS = "app = {app:String} AND session_id = {session:String} ORDER BY started_at, trace_key"


def ranked_sessions(caller: Caller, wanted: SessionRanking, offset: int = 0) -> Iterator[ListedSession]:
    condition, parameters = matching(caller, wanted)
    condition += " AND session_id != ''"
    if wanted.session and not SHORTENED.fullmatch(wanted.session):  # in the form that the index knows
        condition += f" AND session_id = {bind(parameters, caller.context.key.hidden(wanted.session))}"
    bad = f"SELECT trace_key FROM ({feedback_of(condition, many=not wanted.session)}) WHERE {BAD_FEEDBACK}"
    order = "last_at" if wanted.sort == "recent" else "cost_usd" if wanted.sort == "cost" else wanted.sort
    # The condition has a query of its own, where no sum's name takes the place of its column.
    sql = f"""
        SELECT app, session_id, max(r.user_id) AS user_id, max(r.tenant) AS tenant, count() AS turns,
               min(r.started_at) AS started_at, max(r.started_at) AS last_at,
               sum(r.input_tokens) AS input_tokens, sum(r.output_tokens) AS output_tokens,
               round(sum(r.cost_usd), 12) AS cost_usd, count(r.cost_usd) AS priced_turns,
               countIf(isNotNull(error) OR {TOOL_FAILURE}) AS errors,
               countIf(trace_key IN ({bad})) AS bad_feedback,
               argMin(trace_key, r.started_at) AS first_trace_key
        FROM (SELECT * FROM requests WHERE {condition}) AS r
        GROUP BY app, session_id ORDER BY {order} DESC, last_at DESC, app, session_id
    """
    sql += f" LIMIT {wanted.limit:d} OFFSET {offset:d}" if wanted.limit else ""
    names = organisations(caller.context)
    found = caller.context.store.stream(ListedSession, sql, **parameters)
    return (each.model_copy(update={"tenant": names.get(each.tenant, each.tenant)}) for each in found)


def session_turns(store: Store, session: ListedSession, limit: int, offset: int) -> list[RequestRow]:
    within = f"started_at BETWEEN {{first:{MOMENT}}} AND {{last:{MOMENT}}}"
    return store.where(
        RequestRow,
        f"{within} AND {_TURNS} LIMIT {limit:d} OFFSET {offset:d}",
        app=session.app,
        session=session.session_id,
        first=session.started_at,
        last=session.last_at,
    )


def turn_keys(store: Store, request: RequestRow) -> list[str]:
    """Those of its session, in order."""
    sql = f"SELECT trace_key FROM requests WHERE {_TURNS}"
    return [row["trace_key"] for row in store.query(sql, app=request.app, session=request.session_id)]
