from casemill.console import alert, lineage, overview, sample, traffic
from casemill.platform.service import NavItem, Service
from casemill.platform.web.scope import APPLICATIONS
from casemill.traffic.assembly.public import application_names

SERVICE = Service(
    "casemill.console",
    routers=(overview.router, traffic.router, alert.router, sample.router, lineage.router),
    nav=(
        NavItem("Overview", "/", "Monitor"),
        NavItem("Traffic", "/traffic", "Monitor", under="Overview"),
        NavItem("Lineage", "/lineage", "Monitor", under="Requests", last=True),
    ),
    answers=(APPLICATIONS.answered_by(application_names),),
)
