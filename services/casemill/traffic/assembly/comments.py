"""A request's feedback with its comments, for those who may read text."""

from collections.abc import Iterable, Sequence
from typing import Any

from casemill.platform.db.store import Store, chunks
from casemill.platform.stage import Context
from casemill.platform.web.auth import Caller
from casemill.traffic.assembly.feedback import feedback_on
from casemill.traffic.ingest.public import SESSION_PREFIX
from casemill.traffic.redaction.public import SampleFacts, may_read, readable_comments
from casemill_contracts.api.feedback import GivenFeedback

_OF_TRACES = "trace_key IN {keys:Array(String)}"


def shown_feedback(caller: Caller, request: SampleFacts) -> list[GivenFeedback]:
    """All feedback on a request that the caller may see, the oldest first. It need not be a sample.

    Comments have had the deep pass. They are left out for a role that may not read text, and are audited.
    """
    return feedback_shown_on(caller, [request])[request.trace_key]


def feedback_shown_on(caller: Caller, requests: Sequence[SampleFacts]) -> dict[str, list[GivenFeedback]]:
    """The same for several requests, by trace key."""
    given = given_feedback(caller.context, requests, comments=may_read(caller))
    caller.audit(
        "comment.show", (r.sample_id for r in requests if any(e.comment for e in given[r.trace_key]))
    )
    return given


def given_feedback(
    context: Context, requests: Sequence[SampleFacts], *, comments: bool
) -> dict[str, list[GivenFeedback]]:
    """By trace key. Ask for comments only once the reading of these requests has been audited."""
    sql = f"SELECT DISTINCT * EXCEPT alias FROM ({feedback_on(_OF_TRACES)}) ORDER BY given_at, arrived_at, feedback_id"
    found: dict[str, list[GivenFeedback]] = {request.trace_key: [] for request in requests}
    # Among one tenant's requests alone, a session's feedback could find one that it is not about.
    rows = _rows(context.store.unfiltered, sql, found)
    commented = [(row["trace_key"], row["feedback_id"]) for row in rows if comments and row["comment_key"]]
    texts = readable_comments(context, requests, commented)
    for row in rows:
        comment = texts.get((row["trace_key"], row["feedback_id"]))
        derived = {"comment": comment, "of_session": row["target"].startswith(SESSION_PREFIX)}
        found[row["trace_key"]].append(GivenFeedback.model_validate(row | derived))
    return found


def commented(store: Store, trace_keys: Iterable[str] | None) -> list[tuple[str, str]]:
    requests = "trace_key IN (SELECT trace_key FROM samples)" if trace_keys is None else _OF_TRACES
    given = feedback_on(requests, "feedback_id IN (SELECT feedback_id FROM comments)")
    sql = f"SELECT DISTINCT trace_key, feedback_id FROM ({given})"
    rows = store.query(sql) if trace_keys is None else _rows(store, sql, trace_keys)
    return [(row["trace_key"], row["feedback_id"]) for row in rows]


def _rows(store: Store, sql: str, trace_keys: Iterable[str]) -> list[dict[str, Any]]:
    return [row for keys in chunks(trace_keys) for row in store.query(sql, keys=keys)]
