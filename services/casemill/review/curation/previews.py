"""Cases in lists, which must neither show a sealed holdout nor use up its views."""

from collections.abc import Iterable

from casemill.platform.db.store import Store
from casemill.platform.web.auth import Caller
from casemill.review.curation.tables import cases, sealing
from casemill.traffic.redaction.public import may_read, opening_of


def sealed_ids(store: Store) -> set[str]:
    """Of the cases in sealed holdouts, and of the samples behind them."""
    return {*sealing.sealed(store), *sealing.sealed_samples(store)}


def case_openings(caller: Caller, case_ids: Iterable[str]) -> dict[str, str]:
    if not may_read(caller):
        return {}
    store = caller.context.store
    readable = cases.latest(store, set(case_ids) - {"", *sealing.sealed(store)})
    caller.audit("case.list", readable)
    return {case_id: opening_of(row.conversation) for case_id, row in readable.items()}
