"""The labeling team: its guideline and its agreement."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.team import AnnotatorAgreement, Guideline


class TeamCalls(Calls):
    def agreement(self, guideline_version: str | None = None) -> Rows[AnnotatorAgreement]:
        return self._rows(
            AnnotatorAgreement, "GET /v1/labels/agreement", query={"guideline_version": guideline_version}
        )

    def guidelines(self) -> Rows[Guideline]:
        return self._rows(Guideline, "GET /v1/guidelines")
