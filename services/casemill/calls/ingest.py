"""Sending traffic, and importing the rows of files. OTLP is left to an exporter."""

from collections.abc import Mapping, Sequence

from casemill.calls.http import Calls
from casemill_contracts.api.ingest import ImportClosing, ImportOptions, IngestReceipt
from casemill_contracts.feedback import NativeFeedback
from casemill_contracts.native import NativeRequest


class IngestCalls(Calls):
    def send_requests(self, records: Sequence[NativeRequest], app: str | None = None) -> IngestReceipt:
        body = [each.model_dump(exclude_unset=True) for each in records]
        return self._one(IngestReceipt, "POST /v1/requests", body=body, query={"app": app})

    def send_feedback(self, records: Sequence[NativeFeedback], app: str | None = None) -> IngestReceipt:
        body = [each.model_dump(exclude_unset=True) for each in records]
        return self._one(IngestReceipt, "POST /v1/feedback", body=body, query={"app": app})

    def import_rows(
        self, rows: Sequence[Mapping[str, object]] | bytes, options: ImportOptions | None = None
    ) -> IngestReceipt:
        """Rows of any shape, or their JSON. The server refuses a bad one by its position, and takes the rest."""
        return self._one(IngestReceipt, "POST /v1/imports/rows", body=rows, query=options)

    def close_import(self) -> ImportClosing:
        return self._one(ImportClosing, "POST /v1/imports/close")
