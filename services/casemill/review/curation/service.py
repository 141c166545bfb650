from casemill.platform.service import NavItem, Service
from casemill.platform.web.auth import TEXT_SHOWN
from casemill.review.curation import check_pages, pages, snapshot_pages
from casemill.review.curation.routes import cases, corpora, snapshots
from casemill.review.curation.stage import Curation
from casemill.review.curation.tables.cases import CaseRow, CaseVectorRow, DecisionRow
from casemill.review.curation.tables.corpora import (
    CorpusVersionRow,
    IndexPartRow,
    MultilingualVectorRow,
    PassageRow,
    Posting,
    TermRow,
    VectorRow,
)
from casemill.review.curation.tables.sealing import count_view, sealed_samples
from casemill.review.curation.tables.snapshots import AliasMoveRow, Member, SnapshotMarkRow, SnapshotRow
from casemill.traffic.redaction.public import SEALED

SERVICE = Service(
    "casemill.review.curation",
    tables=(
        CaseRow,
        DecisionRow,
        CaseVectorRow,
        CorpusVersionRow,
        PassageRow,
        Posting,
        VectorRow,
        MultilingualVectorRow,
        TermRow,
        IndexPartRow,
        SnapshotRow,
        Member,
        AliasMoveRow,
        SnapshotMarkRow,
    ),
    stages=(Curation,),
    routers=(
        corpora.router,
        cases.router,
        snapshots.router,
        pages.router,
        check_pages.router,
        snapshot_pages.router,
    ),
    nav=(
        NavItem("Cases", "/cases", "Review", under="Test cases"),
        NavItem("Snapshots", "/snapshots", "Review", under="Test cases"),
    ),
    answers=(TEXT_SHOWN.answered_by(count_view), SEALED.answered_by(sealed_samples)),
)
