from casemill.admin.erasure.routes import router
from casemill.admin.erasure.step import Eraser
from casemill.admin.erasure.tables import Erasure
from casemill.platform.service import Service

SERVICE = Service("casemill.admin.erasure", tables=(Erasure,), steps=(Eraser,), routers=(router,))
