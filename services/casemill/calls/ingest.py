"""Sending traffic, and importing the rows of files. OTLP is left to an exporter."""

from collections.abc import Mapping, Sequence

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.dry_run import DryRun, DryRunOptions
from casemill_contracts.api.ingest import (
    ImportClosing,
    ImportOptions,
    ImportReceipt,
    IngestReceipt,
    ListedImport,
    NewImport,
    OpenedImport,
    UndoOrder,
    UndoReceipt,
)
from casemill_contracts.feedback import NativeFeedback
from casemill_contracts.native import NativeRequest


class IngestCalls(Calls):
    def send_requests(self, records: Sequence[NativeRequest], app: str | None = None) -> IngestReceipt:
        body = [each.model_dump(exclude_unset=True) for each in records]
        return self._one(IngestReceipt, "POST /v1/requests", body=body, query={"app": app})

    def send_feedback(
        self, records: Sequence[NativeFeedback], app: str | None = None, seconds: float | None = None
    ) -> IngestReceipt:
        body = [each.model_dump(exclude_unset=True) for each in records]
        return self._one(IngestReceipt, "POST /v1/feedback", body=body, query={"app": app}, seconds=seconds)

    def begin_import(self, new: NewImport) -> str:
        return self._one(OpenedImport, "POST /v1/imports", body=new).import_id

    def import_rows(
        self, rows: Sequence[Mapping[str, object]] | bytes, options: ImportOptions | None = None
    ) -> ImportReceipt:
        """Rows of any shape, or their JSON. The server refuses a bad one by its position, and takes the rest."""
        return self._one(ImportReceipt, "POST /v1/imports/rows", body=rows, query=options)

    def close_import(self, import_id: str | None = None) -> ImportClosing:
        return self._one(ImportClosing, "POST /v1/imports/close", query={"import_id": import_id})

    def dry_run(self, files: Sequence[bytes], options: DryRunOptions | None = None) -> DryRun:
        """Each of `files` is a JSON list of rows, on one line."""
        return self._one(DryRun, "POST /v1/imports/dry-run", body=b"\n".join(files), query=options)

    def imports(self) -> Rows[ListedImport]:
        return self._rows(ListedImport, "GET /v1/imports/history")

    def show_import(self, import_id: str) -> ListedImport:
        return self._one(ListedImport, "GET /v1/imports/history/{}", import_id)

    def undo_receipt(self, import_id: str) -> UndoReceipt:
        """Before an undo is ordered, it says what that would remove."""
        return self._one(UndoReceipt, "GET /v1/imports/history/{}/undo", import_id)

    def undo_import(self, import_id: str, *, discard_work: bool = False) -> UndoReceipt:
        order = UndoOrder(discard_work=discard_work)
        return self._one(UndoReceipt, "POST /v1/imports/history/{}/undo", import_id, body=order)
