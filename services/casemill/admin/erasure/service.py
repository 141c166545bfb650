from casemill.admin.erasure.leaks import routes as leaks
from casemill.admin.erasure.leaks.flags import flag_in_sample
from casemill.admin.erasure.leaks.stage import LeakRemover
from casemill.admin.erasure.routes import router
from casemill.admin.erasure.stage import Eraser
from casemill.admin.erasure.tables import Erasure, erased_people
from casemill.admin.erasure.undo.plan import PlannedKey
from casemill.admin.erasure.undo.routes import router as imports
from casemill.admin.erasure.undo.stage import Undoer
from casemill.platform.service import NavItem, Service
from casemill.review.labeling.public import WORDS_FLAGGED
from casemill.traffic.ingest.public import ERASED_PEOPLE

SERVICE = Service(
    "casemill.admin.erasure",
    tables=(Erasure, PlannedKey),
    stages=(Eraser, Undoer, LeakRemover),
    routers=(router, imports, leaks.router, leaks.pages),
    nav=(NavItem("Leaks", "/leaks", "Review"),),
    answers=(ERASED_PEOPLE.answered_by(erased_people), WORDS_FLAGGED.answered_by(flag_in_sample)),
)
