from casemill.console import alert, lineage, overview, sample, traffic
from casemill.platform.service import NavItem, Service
from casemill.platform.web.auth import READERS

SERVICE = Service(
    "casemill.console",
    routers=(overview.router, traffic.router, alert.router, sample.router, lineage.router),
    nav=(
        NavItem("Overview", "/", READERS),
        NavItem("Traffic", "/traffic", READERS, tenant_aware=True),
        NavItem("Lineage", "/lineage", READERS, last=True),
    ),
)
