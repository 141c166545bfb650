"""Cases, and the decisions about them."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from casemill_contracts.api.base import Arguments, OpenAiMessage, Reply, written_as
from casemill_contracts.base import FIRST, After
from casemill_contracts.chat import Message, Recording
from casemill_contracts.checks import Expectation
from casemill_contracts.columns import Column, Dimension
from casemill_contracts.stubs import Stubbed

Tier = Literal["smoke", "critical", "broad", "safety", "adversarial"]
CRITICAL_TIERS = ("critical", "safety")
Risk = Literal["low", "medium", "high"]
CaseState = Literal["candidate", "in_review", "accepted", "rejected", "retired"]
MatchMethod = Literal["hash", "containment", "quotation", "near_duplicate", "embedding", "lineage"]
CheckOutcome = Literal["passed", "not_checked", "review", "could_not_run", "failed"]
"""A person may accept a case despite `review`, but never despite the last two."""
CaseKey = tuple[str, int]
"""A case's id and version."""
CHANGE_NAME = r"^[\w-]{1,40}$"
CaseAction = Literal["accept", "reject", "retire", "restore", "recheck"]
CorpusName = Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")]


class Synthetic(BaseModel, frozen=True, extra="forbid"):
    """The mark of a case that was derived from its parent by one declared change."""

    change: str = Field(pattern=CHANGE_NAME)
    expects: Literal["same", "different"]
    """Whether its outcome should be the parent's."""

    @property
    def label(self) -> str:
        return f"{self.change}, {self.expects} outcome"


class CheckResult(Reply):
    name: str
    outcome: CheckOutcome
    detail: str = ""
    """What was and was not checked. It never quotes the case."""


class Match(Reply):
    """Where a text was found. It points at the passage, so erasing that leaves no copy here."""

    method: MatchMethod
    blocks: bool
    score: float
    threshold: float
    source: Literal["training", "few-shot", "retrieval", "holdout", "case"]
    corpus: str = ""
    corpus_version: int = 0
    passage_id: int = 0
    case_id: str = ""
    start: int = 0
    end: int = 0
    languages: tuple[str, ...] = ()
    """The case's and the other text's, if the multilingual model compared them. `und` is one not known here."""

    @property
    def is_translation(self) -> bool:
        return len(set(self.languages)) > 1

    @property
    def label(self) -> str:
        return f"{self.corpus}@{self.corpus_version}"


class ShownMatch(Match):
    line: int | None = None
    """Where the document was in the corpus's file."""
    passage: str | None = None
    """Null when it is sealed in a holdout, or has been withdrawn or erased."""
    why: str = ""
    """What makes it a match, in a sentence."""


class CaseFacts(Reply):
    case_id: str
    case_version: int = 1
    content_hash: str
    sample_id: str = ""
    """Empty for a written case."""
    request_id: str = ""
    parent_id: str = ""
    """The case that this one was declared to derive from."""
    synthetic: Synthetic | None = None
    tenant: Dimension = ""
    reference: str | None = None
    """An answer known to be good: a passed one, a correction or a written one."""
    recording_passed: bool = False
    """Whether the recorded answer and tool calls were judged good."""
    slices: dict[str, str] = {}
    tier: Tier = "broad"
    risk: Risk = "medium"
    owner: str = ""
    review_on: Annotated[date, Column("Date32")]
    training_granted: bool = False

    @property
    def key(self) -> CaseKey:
        return self.case_id, self.case_version


def _with_media(message: Message) -> dict[str, Any]:
    media = message.model_dump(mode="json", include={"media"}) if message.media else {}
    return message.to_openai() | media


class ExportedCase(Stubbed, Expectation, Recording, CaseFacts):
    """A case in the form that an import takes, with its ids."""

    messages: tuple[Annotated[Message, written_as(_with_media)], ...]


class CaseFilter(Arguments):
    state: CaseState | None = None
    tier: Tier | None = None


class ListedCase(Reply):
    """A case's latest version and where it stands, without its text."""

    case_id: str
    case_version: int
    state: CaseState
    reason: str
    training_checked: bool
    tier: Tier
    risk: Risk
    owner: str
    review_on: Annotated[date, Column("Date32")]
    training_granted: bool
    slices: dict[str, str]
    sample_id: str
    request_id: str
    parent_id: str
    synthetic: Synthetic | None = None
    first_at: datetime
    """When its first version was made."""

    @property
    def key(self) -> CaseKey:
        return self.case_id, self.case_version


class CaseEvent(Reply):
    """A version of a case entered a state."""

    case_version: int
    at: datetime
    state: CaseState
    reason: str
    by: str


class Decision(CaseEvent):
    """With the checks that led there. The latest decision stands."""

    case_id: Annotated[str, FIRST]
    sample_id: Annotated[str, After("case_version")] = ""
    checks: Annotated[tuple[CheckResult, ...], After("by")] = ()
    matches: tuple[Match, ...] = ()
    corpora: tuple[str, ...] = ()
    """The corpus versions that it was checked against, each as `name@version`."""
    training_checked: bool = False
    """Whether one of those holds training data."""
    contaminated: bool = False
    """Whether it matches a corpus, and nobody has cleared the match."""
    near: tuple[str, ...] = ()
    """Cases that say nearly the same, and so share its group."""

    @property
    def key(self) -> CaseKey:
        return self.case_id, self.case_version


class ShownCase(Reply):
    """A case with the decision that stands for it."""

    state: CaseState
    reason: str
    checks: tuple[CheckResult, ...]
    corpora: tuple[str, ...]
    training_checked: bool
    case: ExportedCase
    matches: list[ShownMatch]
    history: list[CaseEvent]
    revision: str
    """Changes when the case does. Send it with a decision."""


class ImportedCase(Reply):
    case_id: str | None = None
    case_version: int | None = None
    state: CaseState | None = None
    reason: str | None = None
    changed: bool = False
    error: str | None = None
    """Why the row is not a case."""


class CaseChecks(Stubbed, Expectation):
    """All of a case's checks and stubs. They take the place of those that it has."""

    model_config = ConfigDict(extra="forbid")

    case_version: int = Field(ge=1)
    """The version that was edited. If the case has a later one, the reply is 409."""


class Ruling(Arguments):
    action: CaseAction
    reason: str = Field(default="", max_length=2000)
    version: int | None = None
    """By default the latest. An earlier one can be decided only if a snapshot holds it."""
    revision: str | None = None
    """As the case was shown. If it has changed since, the reply is 409."""


class TrainingRequest(Arguments):
    name: CorpusName
    case_ids: list[str] = []


class TrainingExample(Reply):
    case_id: str
    case_version: int
    sample_id: str
    messages: tuple[OpenAiMessage, ...]
    tools: tuple[dict[str, JsonValue], ...]


class TrainingExport(Reply):
    corpus: str | None
    """The corpus version that now stands for it; null if every case was refused."""
    rows: list[TrainingExample]
    refused: dict[str, str]
    """The reason for each case that was left out."""
