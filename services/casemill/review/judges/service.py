from casemill.platform.service import NavItem, Service
from casemill.review.judges import forms, pages, routes
from casemill.review.judges.stage import Judges
from casemill.review.judges.tables.jobs import JobRow, OpinionRow
from casemill.review.judges.tables.scores import ScoredFrame, ScoreRow
from casemill.review.judges.tables.verdicts import VerdictRow
from casemill.review.judges.tables.versions import JudgeRow

SERVICE = Service(
    "casemill.review.judges",
    tables=(JobRow, OpinionRow, ScoreRow, ScoredFrame, VerdictRow, JudgeRow),
    stages=(Judges,),
    routers=(routes.router, forms.router, pages.router),
    nav=(NavItem("Judges", "/judges", "Review", under="Quality", last=True),),
)
