"""Bringing a sample up to date when spans arrive after it was made."""

from collections.abc import Iterable

from casemill.platform.db.store import Store, chunks
from casemill.traffic.redaction.tables.samples import SampleFacts, SampleRow


def in_use(store: Store, sample_ids: Iterable[str]) -> set[str]:
    """Those of the samples that anyone has read, exported or labelled. All of that is audited.

    Whoever opens a request sees it as it stands, and not its sample.
    """
    sql = (
        "SELECT DISTINCT subject FROM audit WHERE subject IN {ids:Array(String)} "
        "AND action NOT IN ('sample.add', 'sample.draw', 'comment.show') "
        "AND NOT startsWith(action, 'request.') SETTINGS final = 0"
    )
    return {row["subject"] for ids in chunks(sample_ids) for row in store.query(sql, ids=ids)}


def refreshed(old: SampleRow, request: SampleFacts, new: SampleRow | None, *, keep_text: bool) -> SampleRow:
    """The facts always follow, since the tenant and the user decide what may be done with a sample.

    Text that a label may be about never changes. If it has turned out to be a part, it cannot be replayed.
    """
    if new and not keep_text:
        return new.model_copy(update={"frozen_at": old.frozen_at})  # a later time would lose to the old row
    facts = request.model_dump(exclude={"sample_id"})
    if new is None or len(new.conversation.messages) != len(old.conversation.messages):
        facts["unreplayable"] = "truncated"
    return old.model_copy(update=facts)
