"""The console's pages for cases."""

from collections import Counter
from itertools import dropwhile
from typing import Annotated, get_args
from urllib.parse import quote

from fastapi import APIRouter, Form, Request, Response

from casemill.lib.graders.wording import describe
from casemill.platform.web.auth import Curator, TextReader
from casemill.platform.web.pages import page, see_other
from casemill.platform.web.paging import paged
from casemill.review.curation import deciding
from casemill.review.curation.excerpts import highlighted, with_passages
from casemill.review.curation.previews import case_openings
from casemill.review.curation.reasons import summaries_for
from casemill.review.curation.tables import cases, corpora, sealing, snapshots
from casemill.review.curation.tables.snapshots import member_ids
from casemill_contracts.api.cases import CaseAction, CaseState, Ruling

router = APIRouter(include_in_schema=False)


@router.get("/cases")
def list_page(
    request: Request, caller: TextReader, state: CaseState | None = None, snapshot: str | None = None
) -> Response:
    store = caller.context.store
    known = list(summaries_for(caller).values())
    if snapshot:
        members = member_ids(store, snapshots.find(store, snapshot).snapshot_id)
        known = [case for case in known if case.case_id in members]
    counts = Counter(case.state for case in known)
    state = state or ("in_review" if counts["in_review"] and not snapshot else "accepted")
    shown = paged(request, [case for case in known if case.state == state])
    return page(
        request,
        "curation/cases.html",
        state=state,
        snapshot=snapshot,
        counts={each: counts[each] for each in get_args(CaseState)},
        cases=shown,
        openings=case_openings(caller, (case.case_id for case in shown)),
        sealed=sealing.sealed(store),
        corpora=corpora.listed(store),
    )


@router.get("/cases/{case_id}")
def case_page(
    request: Request, case_id: str, caller: TextReader, version: int | None = None, saved: bool = False
) -> Response:
    context = caller.context
    if last := cases.without_text(context.store, case_id):
        withdrawn = bool(cases.withdrawn(context.store, [last.sample_id]))
        flagged = bool(cases.awaiting_flags(context.store, [last]))
        return page(
            request, "curation/case_without_text.html", last=last, withdrawn=withdrawn, flagged=flagged
        )
    found = deciding.find(context.store, case_id, version)
    case, decision = found.case, found.decision
    caller.audit("case.read", [case_id])
    asked, expectation = case.conversation.user_text, case.expectation
    return page(
        request,
        "curation/case.html",
        case=case,
        decision=decision,
        matches=[
            (match, *highlighted(asked, match.passage or ""))
            for match in with_passages(context, [decision.matches])[0]
        ],
        expected=[describe(check, True) for check in expectation.required]
        + [describe(check, False) for check in expectation.forbidden],
        found=found,
        saved=saved,
        may_decide=deciding.may_decide(context.store, found),
        sealed=case_id in sealing.sealed(context.store),
    )


@router.post("/cases/{case_id}")
def decide(
    case_id: str,
    caller: Curator,
    action: Annotated[CaseAction, Form()],
    version: Annotated[int, Form()],
    revision: Annotated[str, Form()],
    reason: Annotated[str, Form(max_length=2000)] = "",
) -> Response:
    context = caller.context
    before = deciding.find(context.store, case_id, version)
    ruling = Ruling(action=action, reason=reason, version=version, revision=revision)
    deciding.decide(caller, case_id, ruling)
    if before.decision.state == "in_review" and action in ("accept", "reject"):
        known = cases.summaries(context.store)
        later = dropwhile(lambda each: each != case_id, known)
        waiting = next((each for each in later if known[each].state == "in_review"), None)
        return see_other(f"/cases/{quote(waiting)}" if waiting else "/cases")
    return see_other(f"/cases/{quote(case_id)}?version={version}")
