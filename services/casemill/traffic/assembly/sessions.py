"""Sessions: their ranking, and one session's turns."""

from collections.abc import Iterable, Iterator

from casemill.lib.key import SHORTENED
from casemill.platform.db.store import Store
from casemill.platform.db.times import MOMENT
from casemill.platform.web.auth import Caller
from casemill.traffic.assembly.definitions import BAD_FEEDBACK, TOOL_FAILURE
from casemill.traffic.assembly.feedback import feedback_of
from casemill.traffic.assembly.filters import among, bind
from casemill.traffic.assembly.selection import matching
from casemill.traffic.assembly.tables import RequestRow
from casemill.traffic.assembly.tenants import organisations
from casemill_contracts.api.sessions import ListedSession, SessionRanking

_TURNS = "app = {app:String} AND session_id = {session:String} ORDER BY started_at, trace_key"
_SUMS = {
    "app": "any(r.app)",
    "session_id": "any(r.session_id)",
    "user_id": "max(r.user_id)",
    "tenant": "max(r.tenant)",
    "turns": "count()",
    "started_at": "min(r.started_at)",
    "last_at": "max(r.started_at)",
    "input_tokens": "sum(r.input_tokens)",
    "output_tokens": "sum(r.output_tokens)",
    "cost_usd": "round(sum(r.cost_usd), 12)",
    "priced_turns": "count(r.cost_usd)",
    "errors": f"countIf(isNotNull(error) OR {TOOL_FAILURE})",
    "first_trace_key": "argMin(trace_key, r.started_at)",
}


def ranked_sessions(caller: Caller, wanted: SessionRanking, offset: int = 0) -> Iterator[ListedSession]:
    condition, parameters = matching(caller, wanted)
    condition += " AND session_id != ''"
    if wanted.session and not SHORTENED.fullmatch(wanted.session):  # in the form that the index knows
        condition += f" AND session_id = {bind(parameters, caller.context.key.hidden(wanted.session))}"
    order = "last_at" if wanted.sort == "recent" else "cost_usd" if wanted.sort == "cost" else wanted.sort

    def ranking(chosen: str, columns: Iterable[str], *, many: bool) -> str:
        bad = f"SELECT trace_key FROM ({feedback_of(chosen, many=many)}) WHERE {BAD_FEEDBACK}"
        sums = _SUMS | {"bad_feedback": f"countIf({among(bad)})"}
        # The condition has a query of its own, where no sum's name takes the place of its column.
        return f"""
            SELECT session_hash, {", ".join(f"{sums[name]} AS {name}" for name in dict.fromkeys(columns))}
            FROM (SELECT *, session_hash FROM requests WHERE {chosen}) AS r
            GROUP BY session_hash ORDER BY {order} DESC, last_at DESC, session_hash
        """

    limit = f"LIMIT {wanted.limit:d} OFFSET {offset:d}" if wanted.limit else ""
    if limit and not wanted.session:  # all sessions are summed up only by what ranks them
        best = f"{ranking(condition, (order, 'last_at'), many=True)} {limit}"
        condition += (
            f" AND session_hash IN (SELECT arrayJoin((SELECT groupArray(session_hash) FROM ({best}))))"
        )
        limit = ""
    whole = ranking(condition, (*_SUMS, "bad_feedback"), many=not wanted.session)
    sql = f"{whole} {limit}"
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
