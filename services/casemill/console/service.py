from casemill.console import (
    actions,
    alert,
    compare,
    failures,
    lineage,
    overview,
    request,
    requests,
    search,
    sessions,
    snapshot,
    topics,
    traffic,
)
from casemill.platform.service import NavItem, Service
from casemill.platform.web.scope import APPLICATIONS
from casemill.traffic.assembly.public import application_names
from casemill.traffic.redaction.public import kept_ready

SERVICE = Service(
    "casemill.console",
    routers=(
        overview.router,
        requests.router,
        compare.router,
        failures.router,
        search.router,
        traffic.router,
        alert.router,
        actions.router,
        request.router,
        sessions.router,
        topics.router,
        snapshot.router,
        lineage.router,
    ),
    nav=(
        NavItem("Overview", "/", "Monitor"),
        NavItem("Traffic", "/traffic", "Monitor", under="Overview"),
        NavItem("Requests", "/requests", "Monitor", selects=True),
        NavItem("Sessions", "/sessions", "Monitor", under="Requests", selects=True),
        NavItem("Topics", "/topics", "Monitor"),
        NavItem("Compare", "/compare", "Monitor"),
        NavItem("What to fix first", "/failures", "Review", under="Quality", last=True),
        NavItem("Lineage", "/lineage", "Monitor", under="Requests", last=True),
    ),
    listeners=(kept_ready,),
    answers=(APPLICATIONS.answered_by(application_names),),
)
