"""The data that cases must not overlap."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from casemill_contracts.api.base import Arguments, Reply
from casemill_contracts.api.cases import CorpusName, ShownMatch

CorpusUse = Literal["training", "few-shot", "retrieval"]


class Document(Arguments):
    """A text to register or to check. Its ids say that it came from one of our requests or cases."""

    line: int = Field(ge=0, lt=2**32)
    turns: list[str] = Field(min_length=1)
    """The text, or what the user wrote in each turn of a conversation."""
    sample_id: str = ""
    request_id: str = ""
    session_id: str = ""
    case_id: str = ""
    parent_id: str = ""


class NewUpload(Arguments):
    name: CorpusName
    use: CorpusUse


class Upload(Reply):
    upload: int


class DocumentsAdded(Reply):
    documents: int


class UploadDiscarded(Reply):
    discarded: bool = True


class CorpusVersion(Reply):
    """One addition to a corpus. It counts once it is `ready`, beside the earlier ones."""

    name: str
    version: int = 0
    use: CorpusUse
    state: Literal["draft", "ready", "discarded", "withdrawn"] = "draft"
    documents: int = 0
    embedded: int = 0
    """How many of the documents, from the first, have embeddings."""
    content_hash: str = ""
    by: str
    at: datetime

    @property
    def label(self) -> str:
        return f"{self.name}@{self.version}"


class CommittedVersion(CorpusVersion):
    new: bool
    """False if the upload repeated this earlier version."""
    fault: str | None = None
    """Why it could not be embedded. Cases wait in review until it can."""


class DocumentCheck(Reply):
    line: int
    decision: Literal["admit", "review", "block"]
    matches: list[ShownMatch]
    not_checked: list[str]


class CorpusWithdrawal(Reply):
    versions: list[str]
    documents: int
    not_reached: list[str]
