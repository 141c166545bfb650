from casemill.platform.service import NavItem, Service
from casemill.release.gate import fail_fast, pages, routes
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
    tables=(ReportRow, ReportCase, SignOff, AnsweredRequest, Submission),
    stages=(GateStage,),
    routers=(routes.router, pages.router),
    nav=(NavItem("Reports", "/reports", "Release", under="Candidates"),),
    answers=(SIGNED_OFF.answered_by(run_signed_off), WATCH_FOR_FAIL.answered_by(fail_fast.watch)),
)
