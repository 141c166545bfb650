"""Requests that show an alert's present headline. They are looked up when asked for, and never stored in it."""

from datetime import datetime, timedelta
from itertools import takewhile

from casemill.platform.db.table import UNSAMPLED_TEXT_DAYS
from casemill.platform.db.times import MOMENT
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.traffic.assembly.public import RequestRow, organisations
from casemill.traffic.drift import word_buckets
from casemill.traffic.drift.evidence.filters import SIZES, filter_of
from casemill.traffic.drift.evidence.query import AlertQuery
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.redaction.public import openings
from casemill_contracts.api.drift import Alert, AlertEvidence, AlertExample

EXAMPLES_SHOWN = 10
_TOOLS = {"tool_failure": "failed_tools", "tool_arguments": "malformed_tools", "tool_mix": "tools"}
_RISEN = {
    "error": ("error", "[ifNull(toString(error), '')]"),
    "tool_failure": ("failed_tool", "failed_tools"),
    "tool_arguments": ("malformed_tool", "malformed_tools"),
}
"""The kind of rise that a signal is made of, and SQL for a request's names of that kind."""


def example_keys(
    context: Context, alert: AlertEvidence, limit: int, since: datetime | None = None
) -> list[str]:
    """At most one of a session, in a fixed random order.

    Those whose text is still kept come first, and then those with an error or a tool that rose.
    """
    found = alert.filter or filter_of(alert)
    query = AlertQuery(context, found, max(since or found.since, found.since), found.until)
    if alert.signal == "topic":
        shows = f"trace_key IN ({word_buckets.about(query.condition, alert.category)})"
    elif found.showing is None:
        return []
    else:
        shows = query.shows
    kind, having = _RISEN.get(alert.signal, ("", "emptyArrayString()"))
    risen = [each.name for each in alert.rose if each.kind == kind]
    rows = query.run(
        f"""SELECT trace_key FROM {query.rows()} WHERE {shows}
        ORDER BY arrived_at > {{kept:{MOMENT}}} OR trace_key IN (SELECT trace_key FROM samples) DESC,
            hasAny({having}, {{risen:Array(String)}}) DESC, cityHash64(trace_key)
        LIMIT 1 BY session_hash LIMIT {limit:d}""",
        # If errors without a name gained most, those with one are not the typical ones.
        risen=list(takewhile(bool, risen)),
        kept=context.now() - timedelta(days=UNSAMPLED_TEXT_DAYS),
    )
    return [row["trace_key"] for row in rows]


def examples_for(caller: Caller, alert: Alert) -> list[AlertExample]:
    """The oldest first. Only a role that may read text gets their openings."""
    context = caller.context
    keys = example_keys(context, alert, EXAMPLES_SHOWN)
    words, names = openings(caller, keys), organisations(context)
    return [
        AlertExample(
            **request.model_dump(include=set(AlertExample.model_fields) - {"tenant"}),
            tenant=names.get(request.tenant, request.tenant),
            shows=_what_it_shows(alert, request),
            opening=words.get(request.trace_key),
        )
        for request in sorted(
            context.store.among(RequestRow, "trace_key", keys), key=lambda each: each.started_at
        )
    ]


def _what_it_shows(alert: Alert, request: RequestRow) -> str:
    name = alert.signal
    if name in SIZES:
        return SIGNALS[name].show(getattr(request, SIZES[name][0]))
    if name in _TOOLS:
        return ", ".join(dict.fromkeys(getattr(request, _TOOLS[name])))
    return getattr(request, name) or "" if name in ("error", "language", "finish_reason") else ""
