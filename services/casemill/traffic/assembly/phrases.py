"""Finding requests by a phrase in their kept text."""

from datetime import timedelta
from typing import Any

from casemill.lib.errors import Conflict
from casemill.platform.db.table import SAMPLE_DAYS, UNSAMPLED_TEXT_DAYS
from casemill.platform.db.tombstones import not_erased
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.privacy.placeholders import stand_ins
from casemill.traffic.assembly.feedback import feedback_on
from casemill.traffic.assembly.filters import among, bind, tenant_sql
from casemill.traffic.redaction.public import READABLE, flags_on, folded, readable_requests
from casemill_contracts.api.access import Role


def redacted_phrase(context: Context, phrase: str) -> str:
    """The phrase as kept text would have it. Only this may be put in an address or a query."""
    return context.redactor.text(" ".join(phrase.split()))


def phrase_sql(caller: Caller, phrase: str, scope: str, parameters: dict[str, Any]) -> str:
    """A condition on `requests`, of which `scope` already holds."""
    context = caller.context
    caller.require(Role.CURATOR, Role.RELEASE)
    phrase = redacted_phrase(context, phrase)
    # The audit log outlives text, so it gets a hash.
    caller.audit("request.search", [f"phrase_{context.key.digest('phrase', phrase.lower())[:20]}"])
    if any(leak.searched is None for leak in flags_on(context, [phrase])):
        raise Conflict(
            "These words were just flagged, and their requests are still being withheld. Try again soon."
        )
    needles = [f"lowerUTF8({bind(parameters, each)})" for each in (phrase, *stand_ins(context.key, phrase))]

    def found_in(text: str) -> str:
        return f"multiSearchAny({text}, [{', '.join(needles)}])"

    def kept(days: int) -> str:
        """The store deletes expired text some time later."""
        return f"arrived_at > toDateTime({(context.now() - timedelta(days=days)).timestamp():.0f})"

    in_text, in_comment = found_in("searched"), found_in(folded("comment"))
    # A trace's later version only adds to its text, so versions need not be merged.
    traces = f"""
        SELECT trace_key FROM conversations
        WHERE arrived_at >= (SELECT min(arrived_at) FROM requests WHERE {scope} SETTINGS final = 0)
          AND {kept(UNSAMPLED_TEXT_DAYS)} AND {in_text} SETTINGS final = 0
    """
    of_comment = f"{in_comment} AND {not_erased('feedback_id')}"
    samples = f"""
        SELECT trace_key FROM samples WHERE {READABLE} AND {kept(SAMPLE_DAYS)}
          AND ({in_text} OR sample_id IN (SELECT sample_id FROM sample_comments WHERE {of_comment}))
    """
    sources = [traces, samples]
    comments = f"SELECT feedback_id FROM comments WHERE {kept(UNSAMPLED_TEXT_DAYS)} AND {of_comment}"
    if context.store.query(f"{comments} LIMIT 1", **parameters):
        sources.append(
            f"SELECT trace_key FROM ({feedback_on(scope, f'feedback_id IN ({comments})', many=True)})"
        )
    return f"{among(*sources)} AND {readable_requests(context.store, tenant_sql(context, parameters))}"
