"""Registering corpora, and checking texts against them."""

from collections.abc import Sequence

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.corpora import (
    CommittedVersion,
    CorpusVersion,
    CorpusWithdrawal,
    Document,
    DocumentCheck,
    DocumentsAdded,
    NewUpload,
    Upload,
    UploadDiscarded,
)


class CorpusCalls(Calls):
    def begin(self, upload: NewUpload) -> Upload:
        return self._one(Upload, "POST /v1/corpus-uploads", body=upload)

    def add(self, upload: int, documents: Sequence[Document]) -> DocumentsAdded:
        return self._one(
            DocumentsAdded, "POST /v1/corpus-uploads/{}/documents", upload, body=_listed(documents)
        )

    def commit(self, upload: int) -> CommittedVersion:
        return self._one(CommittedVersion, "POST /v1/corpus-uploads/{}/commit", upload)

    def discard(self, upload: int) -> UploadDiscarded:
        return self._one(UploadDiscarded, "DELETE /v1/corpus-uploads/{}", upload)

    def check(self, documents: Sequence[Document]) -> list[DocumentCheck]:
        return self._one(list[DocumentCheck], "POST /v1/corpus-checks", body=_listed(documents))

    def list(self, name: str | None = None) -> Rows[CorpusVersion]:
        return self._rows(CorpusVersion, "GET /v1/corpora", query={"name": name})

    def withdraw(self, name: str) -> CorpusWithdrawal:
        return self._one(CorpusWithdrawal, "DELETE /v1/corpora/{}", name)


def _listed(documents: Sequence[Document]) -> list[dict[str, object]]:
    return [each.model_dump(exclude_defaults=True) for each in documents]
