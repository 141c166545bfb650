from casemill.platform.service import NavItem, Service
from casemill.release.replay import form_pages, functions, pages, routes, shadow_routes, trying
from casemill.release.replay.comparison import compare
from casemill.release.replay.stage import Replay
from casemill.release.replay.tables.calls import CallRow
from casemill.release.replay.tables.manifest import RunCase, RunRow
from casemill.release.replay.tables.results import ResultRow
from casemill.release.replay.tables.shadows import Shadow, ShadowCursor
from casemill.release.replay.tables.status import RunStatus, Served, ended_run
from casemill.review.judges.public import COMPARE_SIDES, ENDED_RUN

SERVICE = Service(
    "casemill.release.replay",
    tables=(CallRow, RunRow, RunCase, ResultRow, Shadow, ShadowCursor, RunStatus, Served),
    stages=(Replay,),
    routers=(
        routes.router,
        functions.router,
        shadow_routes.router,
        trying.router,
        form_pages.router,
        pages.router,
    ),
    nav=(NavItem("Runs", "/runs", "Release", under="Candidates"),),
    answers=(ENDED_RUN.answered_by(ended_run), COMPARE_SIDES.answered_by(compare)),
)
