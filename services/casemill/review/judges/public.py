"""What other services may use of judges."""

from casemill.review.judges.hooks import COMPARE_SIDES, ENDED_RUN
from casemill.review.judges.questions import grade_line
from casemill.review.judges.running_job import RunningJob
from casemill.review.judges.session import JudgeSession, Owner
from casemill.review.judges.subjects import JudgedText
from casemill.review.judges.tables.jobs import JOBS, trust_in_judge
from casemill.review.judges.tables.scores import Judged, judged_in
from casemill.review.judges.tables.verdicts import VerdictRow
from casemill.review.judges.tables.versions import JUDGES, all_judges, find_judge

__all__ = [
    "COMPARE_SIDES",
    "ENDED_RUN",
    "JOBS",
    "JUDGES",
    "JudgeSession",
    "Judged",
    "JudgedText",
    "Owner",
    "RunningJob",
    "VerdictRow",
    "all_judges",
    "find_judge",
    "grade_line",
    "judged_in",
    "trust_in_judge",
]
