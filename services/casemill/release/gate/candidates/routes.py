"""The API for comparing candidates."""

from typing import Annotated

from fastapi import APIRouter, Query

from casemill.platform.web.auth import Releaser, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.release.gate.candidates.choosing import choose
from casemill.release.gate.candidates.comparing import Lineup, shown_choice
from casemill.release.gate.candidates.tables import newest_choices
from casemill_contracts.api.candidates import (
    CandidateChoice,
    CandidateComparison,
    Contenders,
    GridRow,
    NewChoice,
)

router = APIRouter(prefix="/v1/candidates", tags=["gate"])

Asked = Annotated[Contenders, Query()]


@router.get("/comparison")
def compare_candidates(wanted: Asked, caller: Viewer) -> CandidateComparison:
    """Compare the candidates of runs on the same cases under the same policy."""
    return Lineup(caller, wanted).shown()


@router.get("/grid")
def candidates_grid(wanted: Asked, caller: Viewer) -> JsonLines[GridRow]:
    """How each candidate did on each case, those that tell them apart first. No text."""
    return JsonLines[GridRow](Lineup(caller, wanted).grid())


@router.post("/choices")
def choose_candidate(wanted: NewChoice, caller: Releaser) -> CandidateChoice:
    """Record which candidate goes on, or `none`. That reveals a blind comparison's names."""
    return shown_choice(caller, choose(caller, wanted))


@router.get("/choices")
def list_choices(caller: Viewer) -> JsonLines[CandidateChoice]:
    """The recorded choices, newest first."""
    return JsonLines[CandidateChoice](
        shown_choice(caller, row) for row in newest_choices(caller.context.store)
    )
