"""Which requests a selection means. Lists, summaries, draws, exports and replay all ask here."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from casemill.lib.errors import Forbidden
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.traffic.assembly.feedback import feedback_of
from casemill.traffic.assembly.filters import (
    among,
    condition_sql,
    is_negative,
    needs_feedback,
    stored_conditions,
    tenant_sql,
)
from casemill.traffic.assembly.phrases import phrase_sql, redacted_phrase
from casemill.traffic.assembly.tenants import organisations
from casemill.traffic.assembly.topics import require_topics
from casemill_contracts.api.assembly import Selection

S = TypeVar("S", bound=Selection)


class Match(NamedTuple):
    """Conditions on `requests`. Their parameters are named `since`, `until` and `value…`."""

    condition: str
    scope: str
    """The part of it that is quick to test: all but feedback and the phrase."""
    parameters: dict[str, Any]


def match_of(who: Caller | Context, selection: Selection) -> Match:
    """A phrase needs a caller who may read text, and is audited here."""
    context = who.context if isinstance(who, Caller) else who
    parameters: dict[str, Any] = {}
    tests, conditions = [], selection.conditions()
    if isinstance(who, Caller):
        require_topics(context, conditions)
    for name, operator, moment in (("since", ">=", selection.since), ("until", "<", selection.until)):
        if moment:
            tests.append(f"started_at {operator} {{{name}:DateTime64(6, 'UTC')}}")
            parameters[name] = moment
    in_time = " AND ".join(tests) or "1"
    tests += (
        condition_sql(context, each, parameters, in_time) for each in conditions if not needs_feedback(each)
    )
    scope = " AND ".join(tests) or "1"
    if of_feedback := list(filter(needs_feedback, conditions)):
        # Most requests have no feedback, so only those that have some are looked at.
        held = " AND ".join(condition_sql(context, each, parameters) for each in of_feedback)
        given = f"SELECT trace_key FROM ({feedback_of(scope, many=True)})"
        if all(map(is_negative, of_feedback)):
            tests.append("NOT " + among(f"{given} WHERE NOT ({held})"))
        else:
            tests.append(among(f"{given} WHERE {held}"))
    if selection.search:
        if not isinstance(who, Caller):
            raise Forbidden("Only a person who may read text can search for a phrase.")
        tests.append(phrase_sql(who, selection.search, scope, parameters))
    return Match(" AND ".join(tests) or "1", scope, parameters)


def matching(who: Caller | Context, selection: Selection) -> tuple[str, dict[str, Any]]:
    """The condition on `requests` of `match_of`, and its parameters."""
    match = match_of(who, selection)
    return match.condition, match.parameters


def selected(who: Caller | Context, selection: Selection) -> tuple[str, dict[str, Any]]:
    """A SELECT of the matching rows of `requests`, with all their columns, and its parameters.

    For their feedback, join it to `feedback_of(condition, many=True)` with the condition from `matching`.
    """
    condition, parameters = matching(who, selection)
    sql = f"SELECT * FROM requests WHERE {condition}"
    if organisations(context := who.context if isinstance(who, Caller) else who):
        sql = f"SELECT * REPLACE ({tenant_sql(context, parameters)} AS tenant) FROM ({sql})"
    return sql, parameters


def of_samples(context: Context, conditions: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """A condition on any table with a `sample_id`: its request meets the conditions."""
    if not conditions:
        return "1", {}
    condition, parameters = matching(context, Selection(where=conditions))
    return f"sample_id IN (SELECT sample_id FROM requests WHERE {condition})", parameters


def without_personal_values(context: Context, selection: S) -> S:
    """It selects the same requests, and may stand in an address, which browsers keep and people pass on."""
    people = {"session": selection.session, "user": selection.user}
    return selection.model_copy(
        update={name: value and context.key.sought(value) for name, value in people.items()}
        | {
            "where": stored_conditions(context, selection.where),
            "search": selection.search and redacted_phrase(context, selection.search),
        }
    )
