from casemill.platform.service import Service
from casemill.traffic.assembly import dry_run, routes
from casemill.traffic.assembly.comments import commented
from casemill.traffic.assembly.stage import Assembly
from casemill.traffic.assembly.tables import ConversationRow, RequestRow, StepRow, holders, with_their_text
from casemill.traffic.ingest.public import HOLDERS
from casemill.traffic.redaction.public import ASSEMBLED, COMMENTED

SERVICE = Service(
    "casemill.traffic.assembly",
    tables=(RequestRow, StepRow, ConversationRow),
    stages=(Assembly,),
    routers=(dry_run.router, routes.router),
    answers=(
        ASSEMBLED.answered_by(with_their_text),
        COMMENTED.answered_by(commented),
        HOLDERS.answered_by(holders),
    ),
)
