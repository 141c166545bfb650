"""The API for registering corpora and checking texts against them."""

from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import BaseModel

from casemill.platform.web.auth import Curator, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.review.curation.contamination import Search
from casemill.review.curation.corpora import Document, Name, Registry
from casemill.review.curation.excerpts import with_passages
from casemill.review.curation.tables import corpora
from casemill.review.curation.tables.corpora import CorpusVersion, Use

router = APIRouter(prefix="/v1", tags=["corpora"])

Documents = Annotated[list[Document], Body(max_length=10_000)]


class NewUpload(BaseModel):
    name: Name
    use: Use


@router.get("/corpora")
def list_corpora(caller: Viewer) -> JsonLines:
    """The versions of every corpus, withdrawn ones included."""
    rows = caller.context.store.where(CorpusVersion, "version > 0 ORDER BY name, version")
    return JsonLines(row.model_dump(exclude={"serial", "purged"}) for row in rows)


@router.post("/corpus-uploads")
def begin_upload(upload: NewUpload, caller: Curator) -> dict[str, int]:
    """Start a version of a corpus. It counts only once it is committed."""
    return {"upload": caller.context.shared(Registry).begin(upload.name, upload.use, caller.name).serial}


@router.post("/corpus-uploads/{upload}/documents")
def add_documents(upload: int, documents: Documents, caller: Curator) -> dict[str, int]:
    """Redact, fingerprint and embed up to 10,000 documents. `line` tells them apart."""
    context = caller.context
    context.shared(Registry).add(upload, [document.redacted(context) for document in documents])
    return {"documents": len(documents)}


@router.post("/corpus-uploads/{upload}/commit")
def commit_upload(upload: int, caller: Curator) -> dict[str, Any]:
    """Make the version count, and have accepted cases checked against it."""
    version, new = caller.context.shared(Registry).commit(upload)
    caller.audit("corpus.add", [version.label])
    return version.model_dump(exclude={"serial", "purged"}) | {"new": new}


@router.delete("/corpus-uploads/{upload}")
def discard_upload(upload: int, caller: Curator) -> dict[str, bool]:
    """Give an upload up, and delete what was sent."""
    caller.context.shared(Registry).discard(upload)
    return {"discarded": True}


@router.post("/corpus-checks")
def check_documents(documents: Documents, caller: Curator) -> list[dict[str, Any]]:
    """Check texts against every corpus, in order. They are not stored."""
    context = caller.context
    found = Search(context, corpora.ready_corpora(context.store)).run(
        [each.redacted(context) for each in documents]
    )
    caller.audit("corpus.read", {match.corpus for findings in found for match in findings.matches})
    shown = with_passages(context, (findings.matches for findings in found))
    return [
        {
            "line": document.line,
            "decision": findings.decision,
            "matches": matches,
            "not_checked": list(filter(None, [findings.fault, *findings.gaps])),
        }
        for document, findings, matches in zip(documents, found, shown, strict=True)
    ]


@router.delete("/corpora/{name}")
def withdraw_corpus(name: Name, caller: Curator) -> dict[str, Any]:
    """Delete every passage, fingerprint and embedding of a corpus. Decisions that it caused stand."""
    caller.audit("corpus.withdraw", [name])
    versions = caller.context.shared(Registry).withdraw(name)
    return {
        "versions": [version.label for version in versions],
        "documents": sum(version.documents for version in versions),
        "not_reached": [
            "backups",
            "passages that were printed earlier",
            "the decisions that it caused, which hold no text",
        ],
    }
