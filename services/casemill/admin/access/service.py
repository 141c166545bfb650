from casemill.admin.access import routes, signin
from casemill.platform.service import Service

SERVICE = Service("casemill.admin.access", routers=(routes.router, signin.router))
