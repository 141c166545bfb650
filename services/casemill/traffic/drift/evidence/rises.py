"""The kinds of error and the tools that have become more common in the affected traffic."""

from collections import Counter
from collections.abc import Collection
from datetime import timedelta

from casemill.platform.db.times import MOMENT
from casemill.platform.stage import Context
from casemill.traffic.drift.evidence.error_names import may_be_named
from casemill.traffic.drift.evidence.query import AlertQuery
from casemill.traffic.redaction.public import flags_on
from casemill.traffic.topics.public import MIN_PEOPLE
from casemill_contracts.api.drift import AlertFilter, Rise

_MOST_LISTED, _MOST_READ = 8, 500
_FEWEST_REQUESTS = 3
_TIMES, _CHANCE = 1.5, 3.0
"""A rise is to this many times the earlier share, and by this many standard errors."""
_LISTS = {"failed_tool": "failed_tools", "malformed_tool": "malformed_tools", "tool": "tools"}
_SIGNALS = {
    "error": "error",
    "failed_tool": "tool_failure",
    "malformed_tool": "tool_arguments",
    "tool": "tool_mix",
}


def rises(context: Context, found: AlertFilter, held: Collection[str], onset: timedelta) -> tuple[Rise, ...]:
    """Failures first, and then by how many requests they gained.

    Other incidents come and go during a long one. So what is not of a signal that the alert has `held` must
    have risen within `onset` of its beginning.
    """
    query = AlertQuery(context, found, found.before, found.until)
    during = query.during
    of_tools = (f"arrayMap(t -> ('{kind}', t), arrayDistinct({column}))" for kind, column in _LISTS.items())
    rows = query.run(
        f"""SELECT named.1 AS kind, named.2 AS name, countIf(NOT {during}) AS before, countIf({during}) AS after,
            countIf({during} AND started_at < {{soon:{MOMENT}}}) AS early,
            uniqUpToIf({MIN_PEOPLE})(session_hash, {during}) AS sessions,
            uniqUpToIf({MIN_PEOPLE})(user_id, {during} AND user_id != '') AS users
        FROM {query.rows()}
        ARRAY JOIN arrayConcat([('', '')], if(error IS NULL, [], [('error', assumeNotNull(error))]),
            {", ".join(of_tools)}) AS named
        GROUP BY kind, name ORDER BY kind != '', after DESC, kind, name LIMIT {_MOST_READ}""",
        soon=found.since + onset,
    )
    if not (rows and rows[0]["before"] and rows[0]["after"]):
        return ()
    total, *rows = rows
    before, early, after = (Counter[tuple[str, str | None]]() for _ in range(3))
    for row in rows:
        is_safe = row["kind"] != "error" or may_be_named(row["name"], row["sessions"], row["users"])
        key = row["kind"], row["name"] if is_safe else None
        before[key] += row["before"]
        early[key] += row["early"]
        after[key] += row["after"]
    found_rises = [
        Rise(
            kind=kind,
            name=name,
            before=round(before[kind, name] / total["before"], 6),
            after=round(count / total["after"], 6),
            requests_before=before[kind, name],
            requests_after=count,
        )
        for (kind, name), count in after.items()
        if has_risen(before[kind, name], total["before"], count, total["after"])
        and (
            _SIGNALS[kind] in held
            or has_risen(before[kind, name], total["before"], early[kind, name], total["early"])
        )
    ]
    found_rises.sort(key=lambda each: (each.kind == "tool", each.before - each.after))
    return tuple(each for each in found_rises[:_MOST_LISTED] if not flags_on(context, [each.name or ""]))


def has_risen(earlier: int, earlier_total: int, later: int, later_total: int) -> bool:
    if later < _FEWEST_REQUESTS:
        return False
    before, after = earlier / earlier_total, later / later_total
    pooled = (earlier + later) / (earlier_total + later_total)
    error = (pooled * (1 - pooled) * (1 / earlier_total + 1 / later_total)) ** 0.5
    return bool(after >= _TIMES * before and after - before > _CHANCE * error)
