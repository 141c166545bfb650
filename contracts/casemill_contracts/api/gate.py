"""Release reports."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    ModelWrapValidatorHandler,
    PrivateAttr,
    model_serializer,
    model_validator,
)

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.base import FIRST
from casemill_contracts.columns import Dimension
from casemill_contracts.policy import Policy
from casemill_contracts.report import Level, Paired, Report, Verdict
from casemill_contracts.results import MOST_RESULTS, Name, ResultRecord


class NewReport(Arguments):
    """Either a run, or another harness's results with the names of the configurations to compare."""

    run_id: Name | None = None
    results: list[ResultRecord] | None = Field(None, min_length=1, max_length=MOST_RESULTS)
    baseline: Name | None = None
    candidate: Name | None = None
    policy: Policy | None = None
    """Without one, a run is judged by the policy frozen with it, and results by the default policy."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (
            (self.results or self.baseline or self.candidate)
            if self.run_id
            else not (self.results and self.candidate)
        ):
            raise ValueError("give either run_id, or results with a candidate and perhaps a baseline")
        return self


class ReportMark(Reply):
    """Something that a reader should know, and that the hash does not cover."""

    kind: Literal[
        "not_reproducible",
        "not_comparable",
        "not_checked",
        "superseded",
        "later_failure",
        "earlier_failure",
        "extra_look",
        "open_page",
    ]
    detail: str
    path: str = ""
    """The console page that says more."""
    unsound: bool = False
    """Whether it keeps a release from resting on the report."""


class Soundness(Reply):
    marks: list[ReportMark]
    sound: bool
    """Whether no mark is `unsound`. A PASS counts only while this is true."""

    def spoils(self, verdict: Verdict) -> bool:
        """Whether this is a PASS that no release may rest on."""
        return verdict == "PASS" and not self.sound

    def headline(self, verdict: Verdict) -> str:
        return "PASS, but not sound" if self.spoils(verdict) else verdict


class ReportStatus(Soundness):
    created_at: datetime
    created_by: str
    signed_off_by: str | None
    signed_off_at: datetime | None


class IssuedReport(Report):
    """A report, and what has happened to it since. The hash covers all but the three fields added here."""

    report_id: str
    report_hash: str
    standing: ReportStatus
    _as_given: dict[str, JsonValue] = PrivateAttr()

    @model_validator(mode="wrap")
    @classmethod
    def _keep_as_given(cls, given: Any, parse: ModelWrapValidatorHandler[Self]) -> Self:
        report = parse(given)
        if isinstance(given, dict):
            report._as_given = given
        return report

    @property
    def outcome(self) -> Verdict:
        """The verdict to act on: a PASS that is not sound must not let a pipeline go on."""
        return "INCOMPLETE" if self.standing.spoils(self.verdict) else self.verdict

    @model_serializer
    def _write_as_given(self):  # type: ignore[no-untyped-def]  # a return type would replace the schema
        """Another version's report has fewer or more fields, and only those give its hash."""
        return self._as_given


class ListedReport(Reply):
    report_id: str
    report_hash: str
    run_id: str
    snapshot_id: str = ""
    verdict: Verdict
    created_at: datetime
    baseline: str | None
    candidate: str
    cases: int
    paired: Paired | None
    evidence_level: Level
    policy_changed: bool
    signed_off_by: str | None


class CaseOutcome(Reply):
    """How one case counted in one report."""

    report_id: str
    case_id: str
    sample_id: str = ""
    tenant: Dimension = ""
    baseline: float | None
    candidate: float | None
    """The share of its attempts that passed, or null without a graded result."""
    baseline_statuses: tuple[str, ...]
    candidate_statuses: tuple[str, ...]
    critical: bool
    """Whether the candidate failed it critically."""
    change: Dimension = ""
    """How it differs from its parent, if it is synthetic."""


class ChangedCase(CaseOutcome):
    kind: Annotated[str, FIRST]
    """`critical`, `loss`, `gain`, `failed` or `not graded`."""
