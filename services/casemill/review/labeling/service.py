from casemill.platform.service import NavItem, Service
from casemill.review.labeling import file_routes, lease_routes, pages, queue_pages, routes, task_routes
from casemill.review.labeling.label_studio import sync
from casemill.review.labeling.label_studio.recall import Recall
from casemill.review.labeling.sheets import pages as sheet_pages
from casemill.review.labeling.sheets.tables import UploadRow
from casemill.review.labeling.stage import Enqueue
from casemill.review.labeling.tables.guidelines import GuidelineRow
from casemill.review.labeling.tables.labels import COUNTED_LABELS, LabelRow
from casemill.review.labeling.tables.outputs import BlindOutput
from casemill.review.labeling.tables.remote_tasks import RemoteTask
from casemill.review.labeling.tables.tasks import TaskRow, TaskState, TransitionRow
from casemill.review.labeling.team import guideline_pages
from casemill.review.labeling.team import pages as team_pages
from casemill.review.labeling.team import routes as team_routes
from casemill.review.labeling.team.tables import AnchorRow, HiddenTaskRow, QueueRow
from casemill.traffic.assembly.public import LABELS

SERVICE = Service(
    "casemill.review.labeling",
    tables=(
        *(GuidelineRow, LabelRow, BlindOutput, RemoteTask, TaskRow, TaskState, TransitionRow),
        *(AnchorRow, HiddenTaskRow, QueueRow, UploadRow),
    ),
    stages=(Enqueue, Recall),
    routers=(
        lease_routes.router,
        routes.router,
        file_routes.router,
        task_routes.router,
        sync.router,
        pages.router,
        queue_pages.router,
        team_routes.router,
        team_pages.router,
        guideline_pages.router,
        sheet_pages.router,
    ),
    answers=(LABELS.answered_by(COUNTED_LABELS),),
    nav=(
        NavItem("Label", "/labeling", "Review", under="Labeling"),
        NavItem("Queue and agreement", "/labeling/queue", "Review", under="Labeling"),
        NavItem("Queues and backlog", "/labeling/queues", "Review", under="Labeling"),
        NavItem("Labelers", "/labeling/labelers", "Review", under="Labeling"),
        NavItem("Guideline", "/labeling/guideline", "Review", under="Labeling"),
        NavItem("Sheets", "/labeling/sheets", "Review", under="Labeling"),
    ),
)
