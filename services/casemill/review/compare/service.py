from casemill.platform.service import Service
from casemill.review.compare import routes

SERVICE = Service("casemill.review.compare", routers=(routes.router,))
