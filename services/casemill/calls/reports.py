"""Release reports. A `name` is a report's id or hash."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.gate import ChangedCase, IssuedReport, ListedReport, NewReport


class ReportCalls(Calls):
    def create(self, wanted: NewReport, idempotency_key: str | None = None) -> IssuedReport:
        return self._one(
            IssuedReport, "POST /v1/reports", body=_body(wanted), idempotency_key=idempotency_key
        )

    def list(self, run_id: str | None = None) -> Rows[ListedReport]:
        return self._rows(ListedReport, "GET /v1/reports", query={"run_id": run_id})

    def get(self, name: str) -> IssuedReport:
        return self._one(IssuedReport, "GET /v1/reports/{}", name)

    def cases(self, name: str) -> Rows[ChangedCase]:
        return self._rows(ChangedCase, "GET /v1/reports/{}/cases", name)

    def html(self, name: str) -> bytes:
        return b"".join(self._file("GET /v1/reports/{}/report.html", name))

    def markdown(self, name: str) -> bytes:
        return b"".join(self._file("GET /v1/reports/{}/report.md", name))

    def junit(self, name: str) -> bytes:
        return b"".join(self._file("GET /v1/reports/{}/report.xml", name))

    def sign_off(self, name: str) -> IssuedReport:
        return self._one(IssuedReport, "POST /v1/reports/{}/sign-off", name)


def _body(wanted: NewReport) -> dict[str, object]:
    body = wanted.model_dump(exclude_unset=True, exclude={"results"})
    if wanted.results:
        # A result must name its outcome, even one that is empty because the case was skipped.
        body["results"] = [
            each.model_dump(exclude_defaults=True) | {"passed": each.passed} for each in wanted.results
        ]
    return body
