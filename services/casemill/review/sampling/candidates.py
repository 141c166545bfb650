"""Finding requests to draw outside a frame."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from casemill.platform.db.store import Store, chunks
from casemill.traffic.assembly.public import RequestRow, conditions_sql, feedback_of

NO_TEXT = "unreplayable = 'no_content'"


def with_text(store: Store, trace_keys: Iterable[str]) -> set[str]:
    """Those of the requests whose text is still kept, as traffic or as a sample."""
    sql = """
        SELECT trace_key FROM conversations WHERE trace_key IN {keys:Array(String)}
        UNION ALL SELECT trace_key FROM samples WHERE trace_key IN {keys:Array(String)}
    """
    return {row["trace_key"] for keys in chunks(trace_keys) for row in store.query(sql, keys=keys)}


def matching(
    store: Store,
    conditions: Sequence[str],
    *,
    count: int,
    seed: str,
    arrived_after: datetime,
    since: datetime | None,
    until: datetime | None,
) -> list[RequestRow]:
    """A random choice of the matching requests that have text and were never drawn for people."""
    parameters: dict[str, Any] = {"count": count, "seed": seed, "arrived": arrived_after}
    scope = f"arrived_at > {{arrived:DateTime64(6, 'UTC')}} AND NOT {NO_TEXT}"
    for name, operator, moment in (("since", ">=", since), ("until", "<", until)):
        if moment:
            scope += f" AND started_at {operator} {{{name}:DateTime64(6, 'UTC')}}"
            parameters[name] = moment
    sql = f"""
        SELECT * EXCEPT feedback FROM requests LEFT JOIN ({feedback_of(scope)}) AS given USING trace_key
        WHERE {scope} AND {conditions_sql(conditions, parameters)}
          AND trace_key NOT IN (SELECT trace_key FROM draws WHERE purpose NOT IN ('shadow', 'judge'))
        ORDER BY sipHash64({{seed:String}}, 'targeted', app, request_id) LIMIT {{count:UInt32}}
    """
    return store.select(RequestRow, sql, **parameters)
