"""The reasons that curators type, which may quote the case."""

from casemill.platform.web.auth import Caller
from casemill.review.curation.rulings import AUTOMATIC
from casemill.review.curation.tables import cases
from casemill.review.curation.tables.cases import CaseSummary
from casemill.traffic.redaction.public import typed_reason


def summaries_for(caller: Caller) -> dict[str, CaseSummary]:
    """Every case, with as much of its reason as the caller may read."""
    store = caller.context.store
    known = cases.summaries(store)
    # By the words and not by who decided last, since the checks repeat a person's reason as their own.
    sql = "SELECT DISTINCT case_id, reason FROM case_decisions WHERE by != {automatic:String}"
    typed = {(row["case_id"], row["reason"]) for row in store.query(sql, automatic=AUTOMATIC)}
    quoting = [case for case in known.values() if (case.case_id, case.reason) in typed]
    withdrawn = cases.withdrawn(store, (case.sample_id for case in quoting if case.sample_id))
    flagged = cases.awaiting_flags(store, quoting)
    for case in quoting:
        reason = cases.WITHDRAWN_REASON if case.sample_id in withdrawn else typed_reason(caller, case.reason)
        reason = cases.FLAGGED_REASON if case.case_id in flagged else reason
        known[case.case_id] = case.model_copy(update={"reason": reason})
    return known
