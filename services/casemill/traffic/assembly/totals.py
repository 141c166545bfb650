"""Questions about what has come in."""

from datetime import datetime
from typing import Any

from casemill.platform.db.store import Store
from casemill.traffic.assembly.feedback_totals import IMPORTED_FEEDBACK
from casemill_contracts.api.assembly import ImportTotals


def imported_totals(store: Store) -> ImportTotals:
    return store.select(
        ImportTotals,
        "SELECT (SELECT count() FROM requests WHERE origin = 'import') AS requests, "
        "(SELECT sumMap(findings) FROM requests WHERE origin = 'import') AS removed, "
        f"feedback, unmatched_feedback FROM ({IMPORTED_FEEDBACK})",
    )[0]


_RECENT = "arrived_at >= {since:DateTime64(6, 'UTC')}"


def applications(store: Store, since: datetime, limit: int) -> list[dict[str, Any]]:
    """The busiest first."""
    rows = store.query(
        f"""
        SELECT app, count() AS requests, countIf(origin = 'import') AS imported,
               countIf(error IS NOT NULL) AS failed, countIf(unreplayable != '') AS unreplayable_requests,
               arraySort(groupUniqArray(toString(dialect))) AS dialects, max(arrived_at) AS last_seen
        FROM requests WHERE {_RECENT} GROUP BY app ORDER BY requests DESC, app LIMIT {{limit:UInt32}}
        """,
        since=since,
        limit=limit,
    )
    return _with_times(rows)


def unreplayable(store: Store, since: datetime, limit: int) -> list[dict[str, Any]]:
    return store.query(
        "SELECT app, dialect, unreplayable AS reason, count() AS requests FROM requests "
        f"WHERE {_RECENT} AND unreplayable != '' GROUP BY ALL ORDER BY requests DESC, app LIMIT {{limit:UInt32}}",
        since=since,
        limit=limit,
    )


def refused_records(store: Store, since: datetime) -> list[dict[str, Any]]:
    rows = store.query(
        "SELECT kind, reason, sum(count) AS records, max(at) AS last_seen FROM data_faults "
        "WHERE at >= {since:DateTime64(6, 'UTC')} AND kind IN ('rejected', 'conflict', 'duplicate', 'dropped') "
        "GROUP BY ALL ORDER BY records DESC, reason",
        since=since,
    )
    return _with_times(rows)


def _with_times(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [row | {"last_seen": datetime.fromisoformat(row["last_seen"])} for row in rows]


def count_requests(store: Store) -> int:
    return int(store.scalar("SELECT count() FROM requests"))
