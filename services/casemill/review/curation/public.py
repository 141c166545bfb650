"""What other services may use of curation."""

from casemill.review.curation.candidates import case_id_of, rehashed
from casemill.review.curation.case_topics import topics_of_cases
from casemill.review.curation.covering import CoveringCase, covering_cases, current_snapshot, topics_covered
from casemill.review.curation.cut import cut
from casemill.review.curation.deciding import find as find_case
from casemill.review.curation.describing import described
from casemill.review.curation.drafts import changes
from casemill.review.curation.from_requests import cases_of_samples, make_cases
from casemill.review.curation.health import health
from casemill.review.curation.previews import case_openings, sealed_ids
from casemill.review.curation.stub_offers import stub_offer
from casemill.review.curation.tables.cases import CaseRow, has_foreign_cases
from casemill.review.curation.tables.corpora import CORPORA, ready_corpora
from casemill.review.curation.tables.sealing import count_run, sealed_samples, view_of
from casemill.review.curation.tables.snapshots import (
    SNAPSHOTS,
    CaseSet,
    alias_history,
    awaits_checks,
    holding,
    keep_text_of_live,
    members,
    moves_to,
    read_cases,
    resolve_set,
    trust_in,
)
from casemill.review.curation.tables.snapshots import find as find_snapshot
from casemill.review.curation.tables.terms import forget_terms

__all__ = [
    "CORPORA",
    "SNAPSHOTS",
    "CaseRow",
    "CaseSet",
    "CoveringCase",
    "alias_history",
    "awaits_checks",
    "case_id_of",
    "case_openings",
    "cases_of_samples",
    "changes",
    "count_run",
    "covering_cases",
    "current_snapshot",
    "cut",
    "described",
    "find_case",
    "find_snapshot",
    "forget_terms",
    "has_foreign_cases",
    "health",
    "holding",
    "keep_text_of_live",
    "make_cases",
    "members",
    "moves_to",
    "read_cases",
    "ready_corpora",
    "rehashed",
    "resolve_set",
    "sealed_ids",
    "sealed_samples",
    "stub_offer",
    "topics_covered",
    "topics_of_cases",
    "trust_in",
    "view_of",
]
