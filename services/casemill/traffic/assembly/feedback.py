"""Feedback meets its request at read time, so the two may arrive in either order."""

from casemill.traffic.ingest.public import SESSION_PREFIX

_FIELDS = (
    "feedback_id",
    "target",
    "app",
    "tenants",
    "type",
    "value",
    "category",
    "comment_key",
    "source",
    "given_at",
    "arrived_at",
)
_COLUMNS = ", ".join(_FIELDS)
_OF_F = ", ".join(f"f.{name} AS {name}" for name in _FIELDS)
_MAY_COUNT = "(f.app = '' OR f.app = r.app) AND (empty(f.tenants) OR has(f.tenants, r.tenant))"
_OF_SESSION = f"startsWith(target, '{SESSION_PREFIX}')"

ALIAS_HASHES = "arrayMap(each -> cityHash64(each), arrayPushBack(aliases, trace_key))"
"""SQL for the column `alias_hashes`: each name by which `addressed` feedback may call a request."""


def addressed(feedback_condition: str = "1") -> str:
    """SQL for feedback, once for each `alias` that its request may have.

    That of a session goes to its last request that began before it was given, or else to its first.
    """
    return f"""
        SELECT {_COLUMNS}, arrayJoin(arrayPushBack(spellings, target)) AS alias FROM feedback
        WHERE {feedback_condition}
        UNION ALL
        SELECT {_OF_F}, argMin(r.trace_key, (
            r.started_at > f.given_at, abs(dateDiff('microsecond', r.started_at, f.given_at)), r.trace_key
        )) AS alias
        FROM (
            SELECT trace_key, app, tenant, started_at, concat('{SESSION_PREFIX}', session_id) AS session
            FROM requests WHERE (SELECT count() FROM feedback WHERE {_OF_SESSION}) > 0 AND session_id != ''
        ) AS r
        JOIN (SELECT * FROM feedback WHERE {_OF_SESSION} AND ({feedback_condition})) AS f ON f.target = r.session
        WHERE {_MAY_COUNT} GROUP BY ALL
    """


def feedback_on(condition: str, feedback_condition: str = "1", *, many: bool = False, also: str = "") -> str:
    """SQL for all feedback on the requests that meet a condition, with their `trace_key` and the `alias` used.

    Say `many` if the requests may well outnumber the feedback, which is then the side that is held in memory.
    `also` is SQL over `requests` for one more column of that name, which spares a join back to them.
    """
    more = also and f", {also} AS also"
    named = f"SELECT trace_key, app, tenant, arrayJoin(alias_hashes) AS hashed{more} FROM requests WHERE {condition}"
    wanted = "1" if many else f"cityHash64(alias) IN (SELECT hashed FROM ({named}))"
    return f"""
        SELECT r.trace_key AS trace_key, alias, {_OF_F}{also and ", also"}
        FROM ({named}) AS r
        JOIN (SELECT * FROM ({addressed(feedback_condition)}) WHERE {wanted}) AS f ON cityHash64(f.alias) = r.hashed
        WHERE {_MAY_COUNT}
    """


def feedback_of(condition: str, feedback_condition: str = "1", *, many: bool = False, also: str = "") -> str:
    """SQL for the latest feedback of each type on the requests that meet a condition.

    Its columns are `trace_key`, and `feedback` and `categories`, which are maps by type. Join it to `requests`.
    A comment alone changes neither map, and a new value without a category ends the earlier one's.
    """
    # Sorting each request's few rows takes a third of the time of `argMax` by three columns.
    return f"""
        SELECT trace_key, {also and "also,"}
               {_latest("arrayFilter(each -> isNotNull(each.5), given)", "assumeNotNull(each.5)")} AS feedback,
               mapFilter((_, label) -> label != '', {_latest("given", "each.6")}) AS categories
        FROM (
            SELECT trace_key, {also and "any(also) AS also,"} arrayReverseSort(
                groupArray((given_at, arrived_at, feedback_id, toString(type), value, category))
            ) AS given
            FROM ({feedback_on(condition, feedback_condition, many=many, also=also)})
            WHERE isNotNull(value) OR category != ''
            GROUP BY trace_key
        )
    """


def _latest(given: str, fact: str) -> str:
    """SQL for a map from each type to a fact of `each` feedback that is the first of its type in `given`."""
    first = f"arrayFilter((_, nth) -> nth = 1, {given}, arrayEnumerateUniq(tupleElement({given}, 4)))"
    return f"mapFromArrays(tupleElement({first}, 4), arrayMap(each -> {fact}, {first}))"
