from casemill.admin.access import people, routes, signin
from casemill.platform.service import NavItem, Service

SERVICE = Service(
    "casemill.admin.access",
    routers=(routes.router, signin.router, people.router),
    nav=(NavItem("People", "/people", "Admin"),),
)
