from casemill.platform.service import NavItem, Service
from casemill.platform.tables.access import Role
from casemill.platform.web.auth import READERS, TEXT_SHOWN
from casemill.review.curation import pages
from casemill.review.curation.routes import cases, corpora, snapshots
from casemill.review.curation.step import Curation
from casemill.review.curation.tables.cases import CaseRow, Decision
from casemill.review.curation.tables.corpora import CorpusVersion, PassageRow, Posting, VectorRow
from casemill.review.curation.tables.snapshots import AliasMove, Member, SnapshotMark, SnapshotRow, count_view

SERVICE = Service(
    "casemill.review.curation",
    tables=(
        CaseRow,
        Decision,
        CorpusVersion,
        PassageRow,
        Posting,
        VectorRow,
        SnapshotRow,
        Member,
        AliasMove,
        SnapshotMark,
    ),
    steps=(Curation,),
    routers=(corpora.router, cases.router, snapshots.router, pages.router),
    nav=(
        NavItem("Cases", "/cases", (Role.CURATOR, Role.RELEASE)),
        NavItem("Snapshots", "/snapshots", READERS),
    ),
    answers=(TEXT_SHOWN.answered_by(count_view),),
)
