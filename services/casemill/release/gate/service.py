from casemill.platform.service import NavItem, Service
from casemill.release.gate import fail_fast, pages, routes
from casemill.release.gate.candidates import pages as candidate_pages
from casemill.release.gate.candidates import routes as candidate_routes
from casemill.release.gate.candidates.tables import ChoiceRow
from casemill.release.gate.stage import GateStage
from casemill.release.gate.tables import (
    AnsweredRequest,
    ReportCase,
    ReportRow,
    SignOff,
    Submission,
    run_signed_off,
)
from casemill.release.replay.public import SIGNED_OFF, WATCH_FOR_FAIL

SERVICE = Service(
    "casemill.release.gate",
    tables=(ReportRow, ReportCase, SignOff, AnsweredRequest, Submission, ChoiceRow),
    stages=(GateStage,),
    routers=(routes.router, pages.router, candidate_routes.router, candidate_pages.router),
    nav=(
        NavItem("Side by side", "/runs/compare", "Release", under="Candidates"),
        NavItem("Reports", "/reports", "Release", under="Candidates"),
    ),
    answers=(SIGNED_OFF.answered_by(run_signed_off), WATCH_FOR_FAIL.answered_by(fail_fast.watch)),
)
