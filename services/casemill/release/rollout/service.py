from casemill.platform.service import NavItem, Service
from casemill.release.rollout import pages, routes
from casemill.release.rollout.tables import MoveRow, ReleaseRow

SERVICE = Service(
    "casemill.release.rollout",
    tables=(ReleaseRow, MoveRow),
    routers=(routes.router, pages.router),
    nav=(
        NavItem("Releases", "/releases", "Release"),
        NavItem("Predictions", "/release-predictions", "Release", under="Releases"),
    ),
)
