"""Sessions: their ranking, and one session's turns."""

from collections.abc import Iterator

from casemill.platform.web.auth import Caller
from casemill.traffic.assembly.definitions import BAD_FEEDBACK, TOOL_FAILURE
from casemill.traffic.assembly.feedback import feedback_of
from casemill.traffic.assembly.selection import matching
from casemill.traffic.assembly.tables import RequestRow
from casemill.traffic.assembly.tenants import organisations
from casemill_contracts.api.assembly import Selection
from casemill_contracts.api.sessions import ListedSession, SessionRanking

_IN_ORDER = "ORDER BY started_at, trace_key"


def ranked_sessions(caller: Caller, wanted: SessionRanking, offset: int = 0) -> Iterator[ListedSession]:
    condition, parameters = matching(caller, wanted)
    condition += " AND session_id != ''"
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


def session_turns(caller: Caller, app: str, session_id: str, limit: int, offset: int) -> list[RequestRow]:
    condition, parameters = matching(caller, Selection(app=app, session=session_id))
    page = f"{condition} {_IN_ORDER} LIMIT {limit:d} OFFSET {offset:d}"
    return caller.context.store.where(RequestRow, page, **parameters)


def turn_keys(caller: Caller, app: str, session_id: str) -> list[str]:
    condition, parameters = matching(caller, Selection(app=app, session=session_id))
    sql = f"SELECT trace_key FROM requests WHERE {condition} {_IN_ORDER}"
    return [row["trace_key"] for row in caller.context.store.query(sql, **parameters)]
