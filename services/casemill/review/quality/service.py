from casemill.platform.service import NavItem, Service
from casemill.review.quality import pages, routes
from casemill.review.quality.gauges import QualityGauges
from casemill.review.quality.history import failure_history
from casemill.review.sampling.public import FAILURE_HISTORY

SERVICE = Service(
    "casemill.review.quality",
    routers=(routes.router, pages.router),
    nav=(NavItem("Pass rate", "/quality", "Review", under="Quality"),),
    collectors=(QualityGauges,),
    answers=(FAILURE_HISTORY.answered_by(failure_history),),
)
