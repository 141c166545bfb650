"""Comparing candidates, and choosing one."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.candidates import (
    CandidateChoice,
    CandidateComparison,
    Contenders,
    GridRow,
    NewChoice,
)


class CandidateCalls(Calls):
    def compare(self, wanted: Contenders) -> CandidateComparison:
        return self._one(CandidateComparison, "GET /v1/candidates/comparison", query=wanted)

    def grid(self, wanted: Contenders) -> Rows[GridRow]:
        return self._rows(GridRow, "GET /v1/candidates/grid", query=wanted)

    def choose(self, wanted: NewChoice) -> CandidateChoice:
        return self._one(CandidateChoice, "POST /v1/candidates/choices", body=wanted)

    def choices(self) -> Rows[CandidateChoice]:
        return self._rows(CandidateChoice, "GET /v1/candidates/choices")
