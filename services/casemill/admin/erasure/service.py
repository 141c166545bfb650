from casemill.admin.erasure.routes import router
from casemill.admin.erasure.stage import Eraser
from casemill.admin.erasure.tables import Erasure, erased_people
from casemill.platform.service import Service
from casemill.traffic.ingest.public import ERASED_PEOPLE

SERVICE = Service(
    "casemill.admin.erasure",
    tables=(Erasure,),
    stages=(Eraser,),
    routers=(router,),
    answers=(ERASED_PEOPLE.answered_by(erased_people),),
)
