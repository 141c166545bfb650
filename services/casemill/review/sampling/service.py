from casemill.platform.service import NavItem, Service
from casemill.review.sampling import pages, routes
from casemill.review.sampling.stage import Sampler
from casemill.review.sampling.tables.draws import DrawRow, drawn_as
from casemill.review.sampling.tables.frames import FrameRow, MemberRow, SliceCount
from casemill.review.sampling.tables.ratings import RatingCount
from casemill.traffic.assembly.public import DRAWN_AS

SERVICE = Service(
    "casemill.review.sampling",
    tables=(DrawRow, FrameRow, MemberRow, SliceCount, RatingCount),
    stages=(Sampler,),
    routers=(routes.router, pages.router),
    nav=(NavItem("Samples", "/samples", "Review", under="Labeling", last=True),),
    answers=(DRAWN_AS.answered_by(drawn_as),),
)
