"""The new models and prompt versions that explain a move."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from casemill.platform.db.times import EPOCH, MOMENT
from casemill.platform.stage import Context
from casemill.traffic.drift.evidence.query import AlertQuery
from casemill.traffic.drift.slices import dimension_of
from casemill_contracts.api.drift import AlertFilter
from casemill_contracts.conditions import of_slice
from casemill_contracts.dimensions import VERSIONS

_REMEMBERED = timedelta(days=7)
_TRICKLE = 0.02
"""A version was not there before if it had less than this part of the share that it has since."""
_MISSED_SESSIONS = 5
"""Had it been there all along, at least this many earlier sessions would have had it."""
_MOST_OF_IT, _PART_OF_IT = 0.6, 0.2
"""The share of a move that a dimension's new versions must carry together, and each alone."""
_WORSE = 2.0
"""How many times as far they must have moved as the versions beside them."""
_MOST_READ = 20


class Nearness(NamedTuple):
    """A version arrived near an onset if it came at most so long before it, or after it."""

    before: timedelta
    after: timedelta


class _Load(NamedTuple):
    requests: int
    excess: float
    """How many more of them show the move than would have before."""


def new_versions(context: Context, found: AlertFilter, near: Nearness) -> tuple[str, ...]:
    """As slices. One that the alert's own slice names carries all of the move."""
    own = tuple(each for each in found.traffic if dimension_of(each) in VERSIONS)
    wide = found.model_copy(update={"new": own})
    # Later deploys, such as attempts at a fix, say nothing about how it began.
    end = min(found.until, found.since + 3 * near.after)
    query = AlertQuery(context, wide, found.before, end)
    versions = ", ".join(f"'{name}=' || toString({name})" for name in VERSIONS)
    rows = query.run(
        f"""SELECT version, {query.tallies}
        FROM {query.rows()} ARRAY JOIN ['', {versions}] AS version
        GROUP BY version ORDER BY version != '', hits DESC, version LIMIT {_MOST_READ}"""
    )
    if not (rows and rows[0]["after"]):
        return ()
    usual = rows[0]["earlier_hits"] / max(rows[0]["before"], 1)
    loads = {row["version"]: _Load(row["after"], row["hits"] - usual * row["after"]) for row in rows}
    whole = loads.pop("")
    explaining = []
    for dimension in VERSIONS:
        named = [name for name in loads if name.startswith(f"{dimension}=") and name != f"{dimension}="]
        in_slice = [name for name in named if of_slice(name) in own]
        carrying = [
            name for name in named if found.showing and loads[name].excess >= _PART_OF_IT * whole.excess > 0
        ]
        new = [name for name in in_slice or carrying if _has_just_arrived(context, wide, name, near)]
        if new and (in_slice or _explain(whole, [loads[name] for name in new])):
            explaining += new
    return tuple(sorted(explaining))


def _explain(whole: _Load, new: Sequence[_Load]) -> bool:
    """A version that takes most of the traffic also takes most of an outage that hits every version."""
    requests, excess = sum(each.requests for each in new), sum(each.excess for each in new)
    others = (whole.excess - excess) / max(whole.requests - requests, 1)
    return excess >= _MOST_OF_IT * whole.excess and excess / requests >= _WORSE * others


def _has_just_arrived(context: Context, found: AlertFilter, version: str, near: Nearness) -> bool:
    # The hours before it settle this for nearly every old version, at a small part of the cost of the week.
    return all(_is_new_within(context, found, version, near, back) for back in (3 * near.before, _REMEMBERED))


def _is_new_within(
    context: Context, found: AlertFilter, version: str, near: Nearness, back: timedelta
) -> bool:
    earliest = max(found.since - near.before, EPOCH)
    query = AlertQuery(
        context, found, max(earliest - back, EPOCH), min(found.until, found.since + near.after)
    )
    dimension, _, value = version.partition("=")
    has_it, is_near = f"{dimension} = {{version:String}}", f"started_at >= {{earliest:{MOMENT}}}"
    # Another application's traffic does not show that this one did without the version.
    own = f"""{query.surrounding} AND app IN (
        SELECT app FROM requests WHERE {query.surrounding} AND {is_near} AND {has_it})"""
    (row,) = query.run(
        f"""WITH (SELECT min(started_at) FROM requests WHERE {query.surrounding} AND {is_near} AND {has_it}) AS came
        SELECT countIf({has_it} AND {is_near}) / greatest(countIf(started_at >= came), 1) AS share,
            countIf({has_it} AND NOT {is_near}) / greatest(countIf(NOT {is_near}), 1) AS earlier_share,
            uniqIf(session_hash, started_at < came) AS sessions_before
        FROM requests WHERE {own} SETTINGS final = 0""",
        version=value,
        earliest=earliest,
    )
    was_missed = back < _REMEMBERED or row["sessions_before"] * row["share"] >= _MISSED_SESSIONS
    return bool(row["earlier_share"] < _TRICKLE * row["share"] and was_missed)
