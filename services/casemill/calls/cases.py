"""Writing, reviewing and exporting cases."""

from collections.abc import Mapping, Sequence

from pydantic_core import to_json

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.cases import (
    CaseChecks,
    CaseFilter,
    Decision,
    ImportedCase,
    ListedCase,
    Ruling,
    ShownCase,
    TrainingExport,
    TrainingRequest,
)


class CaseCalls(Calls):
    def write(self, rows: Sequence[Mapping[str, object]]) -> list[ImportedCase]:
        """Rows as a case file has them. A bad one gets an `error`, and the others are written."""
        body = to_json(rows, bytes_mode="base64", inf_nan_mode="null", serialize_unknown=True)
        return self._one(list[ImportedCase], "POST /v1/cases", body=body)

    def list(self, wanted: CaseFilter | None = None) -> Rows[ListedCase]:
        return self._rows(ListedCase, "GET /v1/cases", query=wanted)

    def get(self, case_id: str, version: int | None = None) -> ShownCase:
        return self._one(ShownCase, "GET /v1/cases/{}", case_id, query={"version": version})

    def set_checks(self, case_id: str, wanted: CaseChecks) -> ImportedCase:
        return self._one(ImportedCase, "PUT /v1/cases/{}/checks", case_id, body=wanted)

    def decide(self, case_id: str, ruling: Ruling) -> Decision:
        return self._one(Decision, "POST /v1/cases/{}/decisions", case_id, body=ruling)

    def export_for_training(self, wanted: TrainingRequest) -> TrainingExport:
        return self._one(TrainingExport, "POST /v1/training-exports", body=wanted)
