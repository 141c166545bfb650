"""Feedback meets its request at read time, so the two may arrive in either order."""


def feedback_of(condition: str, feedback_condition: str = "1") -> str:
    """SQL for the latest feedback of each type on the requests that meet a condition.

    Its columns are `trace_key` and `feedback`, a map from type to value. Join it to `requests`.
    """
    named = f"SELECT trace_key, app, tenant, arrayJoin(aliases) AS target FROM requests WHERE {condition}"
    return f"""
        SELECT trace_key, mapFromArrays(groupArray(type), groupArray(latest)) AS feedback
        FROM (
            SELECT r.trace_key AS trace_key, toString(f.type) AS type,
                   argMax(f.value, (f.given_at, f.arrived_at, f.feedback_id)) AS latest
            FROM ({named}) AS r
            JOIN (
                SELECT * FROM feedback WHERE target IN (SELECT target FROM ({named})) AND ({feedback_condition})
            ) AS f USING target
            WHERE (f.app = '' OR f.app = r.app) AND (empty(f.tenants) OR has(f.tenants, r.tenant))
            GROUP BY trace_key, type
        )
        GROUP BY trace_key
    """
