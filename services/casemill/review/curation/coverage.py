"""How recent traffic is spread over the slices that cases made from samples carry."""

from casemill.platform.db.store import Store

RECENT_DAYS = 7


def recent_traffic(store: Store) -> dict[tuple[str, str], int]:
    """Requests by slice name and value, over the last days before the latest one arrived."""
    rows = store.query(
        f"""
        SELECT slice.1 AS name, slice.2 AS value, count() AS requests FROM requests
        ARRAY JOIN [('app', app), ('language', language), ('tenant', tenant), ('tool', tools[1])] AS slice
        WHERE arrived_at > (SELECT max(arrived_at) FROM requests) - INTERVAL {RECENT_DAYS} DAY
        GROUP BY name, value ORDER BY name, requests DESC
        """
    )
    return {(row["name"], row["value"]): row["requests"] for row in rows}
