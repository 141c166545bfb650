from casemill.admin.erasure.routes import router
from casemill.admin.erasure.stage import Eraser
from casemill.admin.erasure.tables import Erasure, erased_people
from casemill.admin.erasure.undo.plan import PlannedKey
from casemill.admin.erasure.undo.routes import router as imports
from casemill.admin.erasure.undo.stage import Undoer
from casemill.platform.service import Service
from casemill.traffic.ingest.public import ERASED_PEOPLE

SERVICE = Service(
    "casemill.admin.erasure",
    tables=(Erasure, PlannedKey),
    stages=(Eraser, Undoer),
    routers=(router, imports),
    answers=(ERASED_PEOPLE.answered_by(erased_people),),
)
