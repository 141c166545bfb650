"""How recent traffic is spread over the slices that cases made from samples carry."""

from typing import Any

from casemill.platform.stage import Context
from casemill.traffic.assembly.public import topic_sql
from casemill_contracts.dimensions import OF_CASES, TOPIC

RECENT_DAYS = 7
# A case is in the slice of its first tool alone.
_OF_A_CASE = ", ".join(f"('{name}', {'tools[1]' if name == 'tool' else name})" for name in OF_CASES)


def recent_traffic(context: Context) -> dict[tuple[str, str], int]:
    """Requests by slice name and value, over the last days before the latest one arrived."""
    parameters: dict[str, Any] = {}
    topic = topic_sql(context, parameters)
    rows = context.store.query(
        f"""
        SELECT slice.1 AS name, slice.2 AS value, count() AS requests FROM requests
        ARRAY JOIN [{_OF_A_CASE}, ('{TOPIC}', {topic})] AS slice
        WHERE arrived_at > (SELECT max(arrived_at) FROM requests) - INTERVAL {RECENT_DAYS} DAY
        GROUP BY name, value ORDER BY name, requests DESC
        """,
        **parameters,
    )
    return {(row["name"], row["value"]): row["requests"] for row in rows}
