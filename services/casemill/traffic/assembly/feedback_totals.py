"""How much feedback has come in, and how much of it has no request."""

from typing import Any

from casemill.platform.db.store import Store
from casemill.traffic.assembly.arrivals import Arrivals
from casemill.traffic.assembly.feedback import addressed

# Sets of hashes cost half of what sets of ids do, and a set needs no deduplicated rows.
_UNMATCHED = f"""
    cityHash64(feedback_id, target) NOT IN (
        SELECT cityHash64(feedback_id, target) FROM ({addressed()}) WHERE (cityHash64(alias), cityHash64(app)) IN (
            SELECT arrayJoin(alias_hashes) AS name, cityHash64(arrayJoin([app, ''])) FROM requests
            WHERE name IN (SELECT cityHash64(alias) FROM ({addressed()})) SETTINGS final = 0
        )
    )
"""

IMPORTED_FEEDBACK = (
    f"SELECT count() AS feedback, countIf({_UNMATCHED}) AS unmatched_feedback "
    "FROM feedback WHERE origin = 'import'"
)


def feedback_by_type(store: Store, arrivals: Arrivals) -> list[dict[str, Any]]:
    """Feedback that was changed or sent again counts once."""
    return store.query(
        "SELECT type, uniqExact(cityHash64(target, app) AS subject) AS received, "
        f"uniqExactIf(subject, {_UNMATCHED}) AS unmatched FROM feedback "
        f"WHERE {arrivals.sql(or_unnamed=True)} GROUP BY type ORDER BY received DESC, type",
        **arrivals._asdict(),
    )
