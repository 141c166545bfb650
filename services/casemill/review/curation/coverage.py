"""How recent traffic is spread over the slices that cases made from samples carry."""

from casemill.platform.db.store import Store
from casemill_contracts.dimensions import OF_CASES

RECENT_DAYS = 7
# A case is in the slice of its first tool alone.
_OF_A_CASE = ", ".join(f"('{name}', {'tools[1]' if name == 'tool' else name})" for name in OF_CASES)


def recent_traffic(store: Store) -> dict[tuple[str, str], int]:
    """Requests by slice name and value, over the last days before the latest one arrived."""
    rows = store.query(
        f"""
        SELECT slice.1 AS name, slice.2 AS value, count() AS requests FROM requests
        ARRAY JOIN [{_OF_A_CASE}] AS slice
        WHERE arrived_at > (SELECT max(arrived_at) FROM requests) - INTERVAL {RECENT_DAYS} DAY
        GROUP BY name, value ORDER BY name, requests DESC
        """
    )
    return {(row["name"], row["value"]): row["requests"] for row in rows}
