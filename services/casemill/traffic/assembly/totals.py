"""Questions about what has come in."""

from datetime import datetime
from typing import Any

from casemill.platform.db.store import Store
from casemill.traffic.assembly.arrivals import Arrivals
from casemill.traffic.assembly.feedback_totals import IMPORTED_FEEDBACK
from casemill_contracts.api.assembly import ImportTotals

NO_MODEL_CALL = "no_model_call"


def _unread(of_requests: str, of_faults: str) -> str:
    """SQL for each cause of each trace. One without a request has its causes as faults, the vaguest last."""
    return f"""
        SELECT app, arrayJoin(unread) AS cause FROM requests WHERE {of_requests}
        UNION ALL
        SELECT any(app) AS app, argMin(toString(reason), (reason = '{NO_MODEL_CALL}', reason)) AS cause
        FROM data_faults WHERE kind = 'unread' AND {of_faults} AND subject NOT IN (
            SELECT trace_key FROM requests WHERE trace_key IN (SELECT subject FROM data_faults WHERE kind = 'unread')
        ) GROUP BY subject
    """


def imported_totals(store: Store) -> ImportTotals:
    imported = "origin = 'import'"
    unread = _unread(imported, f"subject IN (SELECT trace_key FROM fragments WHERE {imported})")
    return store.select(
        ImportTotals,
        f"""
        SELECT * FROM (
            SELECT count() AS requests, sumMap(findings) AS removed, count(r.cost_usd) AS priced_requests,
                   round(sum(r.cost_usd), 9) AS cost_usd,
                   sumMapIf(map(toString(r.unreplayable), 1), r.unreplayable != '') AS unreplayable
            FROM requests AS r WHERE {imported}
        ) AS of_requests
        CROSS JOIN (SELECT sumMap(map(cause, 1)) AS unread FROM ({unread})) AS of_traces
        CROSS JOIN ({IMPORTED_FEEDBACK}) AS of_feedback
        """,
    )[0]


def applications(store: Store, arrivals: Arrivals) -> list[dict[str, Any]]:
    """The busiest first."""
    rows = store.query(
        f"""
        SELECT app, count() AS requests, countIf(origin = 'import') AS imported,
               countIf(error IS NOT NULL) AS failed, countIf(unreplayable != '') AS unreplayable_requests,
               sum(cost_usd) AS cost, count(cost_usd) AS priced,
               min(started_at) AS first_began, max(started_at) AS last_began,
               arraySort(groupUniqArray(toString(dialect))) AS dialects, max(arrived_at) AS last_seen
        FROM requests WHERE {arrivals.sql()} GROUP BY app ORDER BY requests DESC, app
        """,
        **arrivals._asdict(),
    )
    return _with_times(rows, "first_began", "last_began")


def unreplayable(store: Store, arrivals: Arrivals) -> list[dict[str, Any]]:
    return store.query(
        "SELECT app, dialect, origin, unreplayable AS reason, count() AS requests FROM requests "
        f"WHERE {arrivals.sql()} AND unreplayable != '' GROUP BY ALL ORDER BY requests DESC, app",
        **arrivals._asdict(),
    )


def not_understood(store: Store, arrivals: Arrivals) -> list[dict[str, Any]]:
    every_app = arrivals._replace(app=None)
    unread = _unread(every_app.sql(), every_app.sql("at"))
    return store.query(
        f"SELECT app, cause, count() AS traces FROM ({unread}) WHERE {Arrivals(app=arrivals.app).sql()} "
        "GROUP BY ALL ORDER BY traces DESC, app, cause",
        **arrivals._asdict(),
    )


def unpriced_models(store: Store, arrivals: Arrivals) -> list[dict[str, Any]]:
    """Those whose calls have token counts and no cost. Version 0 is of format 1, which looked no price up."""
    unpriced = (
        f"{arrivals.sql()} AND version > 0 AND model != '' AND cost_usd IS NULL "
        "AND input_tokens > 0 AND output_tokens > 0"
    )
    # Deduplicating all steps takes long, so only those that have such a version are.
    step = "cityHash64(trace_key, position)"
    return store.query(
        f"SELECT model, count() AS calls FROM steps WHERE {unpriced} "
        f"AND {step} IN (SELECT {step} FROM steps WHERE {unpriced} SETTINGS final = 0) "
        "GROUP BY model ORDER BY calls DESC, model",
        **arrivals._asdict(),
    )


def refused_records(store: Store, arrivals: Arrivals) -> list[dict[str, Any]]:
    rows = store.query(
        "SELECT kind, reason, sum(count) AS records, max(ifNull(last_at, at)) AS last_seen FROM data_faults "
        f"WHERE {arrivals.sql('at', or_unnamed=True)} AND kind IN ('rejected', 'conflict', 'duplicate', 'dropped') "
        "GROUP BY ALL ORDER BY records DESC, reason",
        **arrivals._asdict(),
    )
    return _with_times(rows)


def _with_times(rows: list[dict[str, Any]], *others: str) -> list[dict[str, Any]]:
    return [
        row | {name: datetime.fromisoformat(row[name]) for name in ("last_seen", *others)} for row in rows
    ]


def count_requests(store: Store, condition: str = "1", **parameters: Any) -> int:
    return int(store.scalar(f"SELECT count() FROM requests WHERE {condition}", **parameters))


def application_names(store: Store) -> list[str]:
    """The busiest thousand, by name. A name needs no deduplicated rows."""
    rows = store.query(
        "SELECT app FROM requests GROUP BY app ORDER BY count() DESC LIMIT 1000 SETTINGS final = 0"
    )
    return sorted(row["app"] for row in rows)
