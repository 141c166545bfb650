from casemill.platform.service import NavItem, Service
from casemill.platform.web.auth import READERS
from casemill.release.rollout import pages, routes
from casemill.release.rollout.tables import Move, ReleaseRow

SERVICE = Service(
    "casemill.release.rollout",
    tables=(ReleaseRow, Move),
    routers=(routes.router, pages.router),
    nav=(NavItem("Releases", "/releases", READERS),),
)
