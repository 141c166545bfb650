from casemill.console import alert, compare, lineage, overview, requests, sample, search, traffic
from casemill.platform.service import NavItem, Service
from casemill.platform.web.scope import APPLICATIONS
from casemill.traffic.assembly.public import application_names

SERVICE = Service(
    "casemill.console",
    routers=(
        overview.router,
        requests.router,
        compare.router,
        search.router,
        traffic.router,
        alert.router,
        sample.router,
        lineage.router,
    ),
    nav=(
        NavItem("Overview", "/", "Monitor"),
        NavItem("Traffic", "/traffic", "Monitor", under="Overview"),
        NavItem("Requests", "/requests", "Monitor"),
        NavItem("Compare", "/compare", "Monitor"),
        NavItem("Lineage", "/lineage", "Monitor", under="Requests", last=True),
    ),
    answers=(APPLICATIONS.answered_by(application_names),),
)
