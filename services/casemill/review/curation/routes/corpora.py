"""The API for registering corpora and checking texts against them."""

from typing import Annotated

from fastapi import APIRouter, Body

from casemill.platform.web.auth import Curator, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.review.curation.contamination import Search
from casemill.review.curation.corpora import CorpusRegistry, redacted
from casemill.review.curation.excerpts import with_passages
from casemill.review.curation.tables import corpora
from casemill_contracts.api.cases import CorpusName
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

router = APIRouter(prefix="/v1", tags=["corpora"])

Documents = Annotated[list[Document], Body(max_length=10_000)]


@router.get("/corpora")
def list_corpora(caller: Viewer, name: str | None = None) -> JsonLines[CorpusVersion]:
    """The versions of every corpus, or of the one with this name or hash, withdrawn ones included."""
    rows = corpora.listed(caller.context.store)
    wanted = name and corpora.name_of(caller.context.store, name)
    return JsonLines[CorpusVersion](row for row in rows if wanted in (None, row.name))


@router.post("/corpus-uploads")
def begin_upload(upload: NewUpload, caller: Curator) -> Upload:
    """Start a version of a corpus. It counts only once it is committed."""
    return Upload(
        upload=caller.context.shared(CorpusRegistry).begin(upload.name, upload.use, caller.name).serial
    )


@router.post("/corpus-uploads/{upload}/documents")
def add_documents(upload: int, documents: Documents, caller: Curator) -> DocumentsAdded:
    """Redact and fingerprint up to 10,000 documents. `line` tells them apart."""
    context = caller.context
    context.shared(CorpusRegistry).add(upload, [redacted(context, document) for document in documents])
    return DocumentsAdded(documents=len(documents))


@router.post("/corpus-uploads/{upload}/commit")
def commit_upload(upload: int, caller: Curator) -> CommittedVersion:
    """Embed the version, make it count, and have accepted cases checked against it."""
    version, new, fault = caller.context.shared(CorpusRegistry).commit(upload)
    caller.audit("corpus.add", [version.label])
    return CommittedVersion(**dict(version), new=new, fault=fault or None)


@router.delete("/corpus-uploads/{upload}")
def discard_upload(upload: int, caller: Curator) -> UploadDiscarded:
    """Give an upload up, and delete what was sent."""
    caller.context.shared(CorpusRegistry).discard(upload)
    return UploadDiscarded()


@router.post("/corpus-checks")
def check_documents(documents: Documents, caller: Curator) -> list[DocumentCheck]:
    """Check texts against every corpus, in order. They are not stored."""
    context = caller.context
    found = Search(context, corpora.ready_corpora(context.store)).run(
        [redacted(context, each) for each in documents]
    )
    caller.audit("corpus.read", {match.corpus for findings in found for match in findings.matches})
    shown = with_passages(context, (findings.matches for findings in found))
    return [
        DocumentCheck(
            line=document.line,
            decision=findings.decision,
            matches=matches,
            not_checked=list(filter(None, [findings.fault, *findings.gaps])),
        )
        for document, findings, matches in zip(documents, found, shown, strict=True)
    ]


@router.delete("/corpora/{name}")
def withdraw_corpus(name: CorpusName, caller: Curator) -> CorpusWithdrawal:
    """Delete every passage, fingerprint and embedding of a corpus. Decisions that it caused stand."""
    name = corpora.name_of(caller.context.store, name)
    caller.audit("corpus.withdraw", [name])
    versions = caller.context.shared(CorpusRegistry).withdraw(name)
    return CorpusWithdrawal(
        versions=[version.label for version in versions],
        documents=sum(version.documents for version in versions),
        not_reached=[
            "backups",
            "passages that were printed earlier",
            "the decisions that it caused, which hold no text",
        ],
    )
