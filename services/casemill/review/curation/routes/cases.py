"""The API for cases."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import BaseModel, Field

from casemill.platform.web.auth import Curator, TextReader, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.review.curation import training
from casemill.review.curation.corpora import Name
from casemill.review.curation.editing import Action, Desk, Imported, find
from casemill.review.curation.excerpts import with_passages
from casemill.review.curation.tables import cases
from casemill.review.curation.tables.cases import Decision, State, Tier
from casemill.review.curation.written import exported

router = APIRouter(prefix="/v1", tags=["cases"])


class Ruling(BaseModel):
    action: Action
    reason: str = Field(default="", max_length=2000)
    version: int | None = None


class TrainingRequest(BaseModel):
    name: Name
    case_ids: list[str] = []


@router.get("/cases")
def list_cases(caller: Viewer, state: State | None = None, tier: Tier | None = None) -> JsonLines:
    """The latest version of each case and where it stands, without text."""

    def rows() -> Iterator[dict[str, Any]]:
        for case in known.values():
            if state in (None, case.state) and tier in (None, case.tier):
                yield case.model_dump(exclude={"session_id", "user_id", "near"})

    known = cases.summaries(caller.context.store)
    return JsonLines(rows())


@router.post("/cases")
def write_cases(rows: Annotated[list[Any], Body(max_length=500)], caller: Curator) -> list[Imported]:
    """Write or edit up to 500 cases. A bad row gets an `error`, and the others go through the checks."""
    return caller.context.shared(Desk).write(rows, caller)


@router.get("/cases/{case_id}")
def show_case(case_id: str, caller: TextReader, version: int | None = None) -> dict[str, Any]:
    """A case with its checks, matches and history. Reading one in a sealed holdout counts as a view."""
    context = caller.context
    case, decision = find(context, case_id, version)
    caller.audit("case.read", [case_id])
    history = cases.history(context.store, case_id)
    return decision.model_dump(include={"state", "reason", "checks", "corpora", "training_checked"}) | {
        "case": exported(case),
        "matches": with_passages(context, [decision.matches])[0],
        "history": [
            each.model_dump(include={"case_version", "at", "state", "reason", "by"}) for each in history
        ],
    }


@router.post("/cases/{case_id}/decisions")
def decide(case_id: str, ruling: Ruling, caller: Curator) -> Decision:
    """Accept, reject or retire a case with a reason, or run its checks again."""
    return caller.context.shared(Desk).decide(case_id, ruling.version, ruling.action, ruling.reason, caller)


@router.post("/training-exports")
def export_for_training(wanted: TrainingRequest, caller: Curator) -> training.TrainingExport:
    """Export cases that have a grant, and register them as a training corpus."""
    with caller.context.shared(Desk).lock:
        return training.export(caller, wanted.name, wanted.case_ids)
