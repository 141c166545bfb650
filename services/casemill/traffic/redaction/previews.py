"""Openings for lists of things that were made from requests."""

from collections.abc import Iterable

from casemill.platform.db.store import chunks
from casemill.platform.web.auth import Caller
from casemill.traffic.redaction.door import may_read, openings
from casemill.traffic.redaction.excerpts import first_words, latest_question
from casemill_contracts.chat import Conversation


def sample_openings(caller: Caller, sample_ids: Iterable[str]) -> dict[str, str]:
    """As `openings`, by the ids of samples."""
    if not may_read(caller):
        return {}
    sql = "SELECT trace_key, sample_id FROM samples WHERE sample_id IN {ids:Array(String)}"
    rows = (row for ids in chunks(set(sample_ids) - {""}) for row in caller.context.store.query(sql, ids=ids))
    samples = {row["trace_key"]: row["sample_id"] for row in rows}
    return {samples[key]: words for key, words in openings(caller, list(samples)).items()}


def opening_of(text: Conversation) -> str:
    """Of a copy that has had the deep pass, such as a case. Whoever shows it audits that."""
    return first_words(latest_question(text))
