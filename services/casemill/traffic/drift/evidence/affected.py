"""How many requests, sessions and users an incident has reached, and in which applications."""

from itertools import accumulate

from casemill.platform.stage import Context
from casemill.traffic.assembly.public import organisations
from casemill.traffic.drift.evidence.query import AlertQuery
from casemill_contracts.api.drift import Affected, AlertFilter

_MOST_APPS, _MOST_TENANTS, _MOSTLY = 20, 3, 0.9
_CONCERNED = 0.05
"""An application's least share of the move."""
_CHANCE = 3.0
"""In standard errors."""


def count_affected(context: Context, found: AlertFilter) -> Affected | None:
    if found.showing is None:
        return None
    query = AlertQuery(context, found, found.since, found.until)
    (row,) = query.run(
        f"""SELECT countIf(shows) AS requests, count() AS among,
            uniqExactIf(session_hash, shows AND session_id != '') AS sessions,
            uniqExactIf(cityHash64(user_id), shows AND user_id != '') AS users,
            countIf(shows AND session_id = '') AS without_session, countIf(shows AND user_id = '') AS without_user
        FROM (SELECT session_hash, session_id, user_id, {query.shows} AS shows FROM {query.rows()})"""
    )
    unknown = {name: None for name in ("sessions", "users") if row["requests"] and not row[name]}
    # Without any request, as when they have been erased, nothing is known.
    return (
        Affected(**row | unknown, tenants=_tenants(context, found, row["requests"])) if row["among"] else None
    )


def _tenants(context: Context, found: AlertFilter, requests: int) -> tuple[str, ...]:
    if any(each.startswith("tenant=") for each in found.surrounding):
        return ()
    query, names = AlertQuery(context, found, found.since, found.until), organisations(context)
    rows = query.run(
        f"""SELECT tenant, count() AS hits FROM {query.rows()} WHERE {query.shows} AND tenant != ''
        GROUP BY tenant ORDER BY hits DESC, tenant LIMIT {_MOST_TENANTS}"""
    )
    for count, hits in enumerate(accumulate(row["hits"] for row in rows), 1):
        if hits >= _MOSTLY * requests:
            return tuple(names.get(row["tenant"], row["tenant"]) for row in rows[:count])
    return ()


def apps_concerned(context: Context, found: AlertFilter) -> tuple[str, ...]:
    """Those in which the move lies, or all that have a part in the affected traffic if none stands out."""
    query = AlertQuery(context, found, found.before, found.until)
    rows = query.run(
        f"SELECT app, {query.tallies} FROM {query.rows()} GROUP BY app ORDER BY hits DESC, before DESC, app"
    )
    excess, beyond_chance = {}, set()
    for row in rows:
        usual = row["after"] * row["earlier_hits"] / max(row["before"], 1)
        excess[row["app"]] = max(row["hits"] - usual, 0) if found.showing else 0
        if excess[row["app"]] > _CHANCE * usual**0.5:
            beyond_chance.add(row["app"])
    total, ranked = sum(excess.values()), sorted(excess, key=lambda app: -excess[app])
    moved = [app for app in ranked if app in beyond_chance and excess[app] >= _CONCERNED * total]
    return tuple((moved or ranked)[:_MOST_APPS])
