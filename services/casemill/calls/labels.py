"""Labels in and out."""

from collections.abc import Iterator

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.label_files import (
    ExportedLabel,
    ImportedFile,
    ImportedLabels,
    LabelExport,
    LabelImport,
    LabelOptions,
    LabelStudioSync,
    TaskChoice,
    TaskPlan,
)


class LabelCalls(Calls):
    def add(self, rows: LabelImport) -> ImportedLabels:
        return self._one(ImportedLabels, "POST /v1/labels", body=rows)

    def upload(self, content: bytes, options: LabelOptions | None = None) -> ImportedFile:
        """An xlsx, CSV or JSON Lines file, which the server reads."""
        return self._one(ImportedFile, "POST /v1/labels/upload", body=content, query=options)

    def plan_tasks(self, wanted: TaskChoice) -> TaskPlan:
        return self._one(TaskPlan, "GET /v1/tasks/export/plan", query=wanted)

    def export(self, *, accepted: bool = False) -> Rows[ExportedLabel]:
        return self._rows(ExportedLabel, "GET /v1/labels", query={"accepted": accepted})

    def download(self, wanted: LabelExport) -> Iterator[bytes]:
        return self._file("GET /v1/labels", query=wanted)

    def sync(self) -> LabelStudioSync:
        return self._one(LabelStudioSync, "POST /v1/label-studio/sync")
