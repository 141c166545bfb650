from casemill.admin.doctor import routes
from casemill.platform.service import Service

SERVICE = Service("casemill.admin.doctor", routers=(routes.router,))
