"""The API for cases."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query

from casemill.platform.web.auth import Curator, TextReader, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.review.curation import deciding, training
from casemill.review.curation.editing import Editor
from casemill.review.curation.excerpts import with_passages
from casemill.review.curation.reasons import summaries_for
from casemill.review.curation.written import exported
from casemill_contracts.api.cases import (
    CaseChecks,
    CaseFilter,
    Decision,
    ImportedCase,
    ListedCase,
    Ruling,
    ShownCase,
    TrainingExport,
    TrainingRequest,
)

router = APIRouter(prefix="/v1", tags=["cases"])


@router.get("/cases")
def list_cases(wanted: Annotated[CaseFilter, Query()], caller: Viewer) -> JsonLines[ListedCase]:
    """The latest version of each case and where it stands, without text. Viewers get no typed reason."""
    return JsonLines[ListedCase](
        case
        for case in summaries_for(caller).values()
        if wanted.state in (None, case.state) and wanted.tier in (None, case.tier)
    )


@router.post("/cases")
def write_cases(rows: Annotated[list[Any], Body(max_length=500)], caller: Curator) -> list[ImportedCase]:
    """Write or edit up to 500 cases. A bad row gets an `error`, and the others go through the checks."""
    return caller.context.shared(Editor).write(rows, caller)


@router.get("/cases/{case_id}")
def show_case(case_id: str, caller: TextReader, version: int | None = None) -> ShownCase:
    """A case with its checks, matches and history. Reading one in a sealed holdout counts as a view."""
    context = caller.context
    found = deciding.find(context.store, case_id, version)
    caller.audit("case.read", [case_id])
    return ShownCase.model_validate(
        dict(
            found.decision,
            case=exported(found.case),
            matches=with_passages(context, [found.decision.matches])[0],
            history=found.history,
            revision=found.revision,
        )
    )


@router.put("/cases/{case_id}/checks")
def set_checks(case_id: str, wanted: CaseChecks, caller: TextReader) -> ImportedCase:
    """Make a version with these checks and stubs. No snapshot has it until a curator makes one."""
    return caller.context.shared(Editor).set_checks(case_id, wanted, caller)


@router.post("/cases/{case_id}/decisions")
def decide(case_id: str, ruling: Ruling, caller: Curator) -> Decision:
    """Accept, reject, retire or restore a case with a reason, or run its checks again."""
    return deciding.decide(caller, case_id, ruling)


@router.post("/training-exports")
def export_for_training(wanted: TrainingRequest, caller: Curator) -> TrainingExport:
    """Export cases that have a grant, and register them as a training corpus."""
    with caller.context.shared(Editor).lock:
        return training.export(caller, wanted.name, wanted.case_ids)
