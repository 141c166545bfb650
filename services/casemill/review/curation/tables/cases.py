"""Cases: their versions, and every decision about each."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from casemill.platform.db.store import Store, chunks
from casemill.platform.db.table import SAMPLE_DAYS, Column, Dimension, Retention, Row, Table
from casemill.review.curation.tables.corpora import number_chunks
from casemill.traffic.redaction.public import READABLE, Withdrawal
from casemill_contracts.chat import Conversation
from casemill_contracts.checks import Expectation

Tier = Literal["smoke", "critical", "broad", "safety", "adversarial"]
Risk = Literal["low", "medium", "high"]
State = Literal["candidate", "in_review", "accepted", "rejected", "retired"]
Method = Literal["hash", "containment", "quotation", "near_duplicate", "embedding", "lineage"]
CaseKey = tuple[str, int]
"""A case's id and version."""
CHANGE_NAME = r"^[\w-]{1,40}$"


class Synthetic(BaseModel, frozen=True, extra="forbid"):
    """The mark of a case that was derived from its parent by one declared change."""

    change: str = Field(pattern=CHANGE_NAME)
    expects: Literal["same", "different"]
    """Whether its outcome should be the parent's."""

    @property
    def label(self) -> str:
        return f"{self.change}, {self.expects} outcome"


class CaseRow(Row):
    """One version of a case. It is never rewritten: an edit makes the next version."""

    table = Table(
        "cases",
        owner="curation",
        order_by="case_id, case_version",
        retention=(Retention(SAMPLE_DAYS, "kept_from"),),
        erase_by=("case_id", "sample_id"),
        settings={"index_granularity": 256},
    )
    case_id: str
    case_version: int = 1
    content_hash: str
    sample_id: str = ""
    """Empty for a written case."""
    request_id: str = ""
    label_id: str = ""
    parent_id: str = ""
    """The case that this one was declared to derive from."""
    synthetic: Synthetic | None = None
    tenant: Dimension = ""
    session_id: str = ""
    user_id: str = ""
    conversation: Conversation
    """The input, with the recorded tool results, passages and answer. That answer may be a failed one."""
    expectation: Expectation
    reference: str | None = None
    """An answer known to be good: a passed one, a correction or a written one."""
    recording_passed: bool = False
    """Whether the recorded answer and tool calls were judged good."""
    unreplayable: Dimension = ""
    slices: dict[str, str] = {}
    tier: Tier = "broad"
    risk: Risk = "medium"
    owner: str = ""
    review_on: Annotated[date, Column("Date32")]
    training_granted: bool = False
    fingerprints: Annotated[tuple[int, ...], Column("Array(UInt32)")] = ()
    """Hashes of what the user wrote, by which duplicates find it."""
    created_at: datetime
    arrived_at: datetime
    kept_from: datetime
    """The time of arrival, or the far future while a live snapshot holds this version."""

    @property
    def key(self) -> CaseKey:
        return self.case_id, self.case_version


CheckOutcome = Literal["passed", "not_checked", "review", "could_not_run", "failed"]
"""A person may accept a case despite `review`, but never despite the last two."""


class CheckResult(BaseModel):
    name: str
    outcome: CheckOutcome
    detail: str = ""
    """What was and was not checked. It never quotes the case."""


class Match(BaseModel):
    """Where a text was found. It points at the passage, so erasing that leaves no copy here."""

    method: Method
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

    @property
    def label(self) -> str:
        return f"{self.corpus}@{self.corpus_version}"


class Decision(Row):
    """A version of a case entered a state. The latest decision stands."""

    table = Table(
        "case_decisions",
        owner="curation",
        order_by="case_id, case_version, at",
        retention=(),
        erase_by=("case_id", "sample_id"),
    )
    case_id: str
    case_version: int
    sample_id: str = ""
    at: datetime
    state: State
    reason: str
    by: str
    checks: tuple[CheckResult, ...] = ()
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

    @property
    def summary(self) -> str:
        """Its state, and the check that led there, if one did."""
        outcomes = {"rejected": ("failed",), "in_review": ("could_not_run", "review")}.get(self.state, ())
        cause = next((check.name for check in self.checks if check.outcome in outcomes), None)
        return f"{self.state}: {cause}" if cause else self.state


def versions(store: Store, case_ids: Iterable[str]) -> dict[CaseKey, CaseRow]:
    """Every readable version of these cases, oldest first."""
    condition = f"case_id IN {{ids:Array(String)}} AND {READABLE} ORDER BY case_id, case_version"
    return {row.key: row for ids in chunks(case_ids) for row in store.where(CaseRow, condition, ids=ids)}


def latest(store: Store, case_ids: Iterable[str]) -> dict[str, CaseRow]:
    return {row.case_id: row for row in versions(store, case_ids).values()}


def latest_decisions(store: Store, case_ids: Iterable[str]) -> dict[CaseKey, Decision]:
    """The latest decision about each version of these cases."""
    rows = sorted(store.among(Decision, "case_id", case_ids), key=lambda row: (row.key, row.at))
    return {row.key: row for row in rows}


def history(store: Store, case_id: str) -> list[Decision]:
    return store.where(Decision, "case_id = {id:String} ORDER BY case_version, at", id=case_id)


class Summary(BaseModel):
    """A case's latest version and where it stands, without its text."""

    case_id: str
    case_version: int
    state: State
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
    session_id: str
    user_id: str
    near: tuple[str, ...]
    first_at: datetime
    """When its first version was made."""

    @property
    def key(self) -> CaseKey:
        return self.case_id, self.case_version


def summaries(store: Store) -> dict[str, Summary]:
    """Every case, oldest first."""
    decided = ("state", "reason", "training_checked", "near")
    own = ", ".join(name for name in Summary.model_fields if name not in (*decided, "first_at"))
    sql = f"""
        SELECT * FROM (
            SELECT {own}, min(created_at) OVER (PARTITION BY case_id) AS first_at FROM cases
            ORDER BY case_version DESC LIMIT 1 BY case_id
        ) AS c
        JOIN (
            SELECT case_id, case_version, {", ".join(decided)} FROM case_decisions
            ORDER BY at DESC LIMIT 1 BY case_id, case_version
        ) AS d USING (case_id, case_version)
        ORDER BY first_at, case_id
    """
    return {row.case_id: row for row in store.select(Summary, sql)}


def sharing(store: Store, fingerprints: Sequence[int]) -> dict[int, list[str]]:
    """The readable cases that have each fingerprint."""
    sql = f"""
        SELECT fingerprint, groupUniqArray(case_id) AS ids FROM cases ARRAY JOIN fingerprints AS fingerprint
        WHERE fingerprint IN {{keys:Array(UInt32)}} AND {READABLE} GROUP BY fingerprint
    """
    found = (row for keys in number_chunks(fingerprints) for row in store.query(sql, keys=keys))
    return {row["fingerprint"]: row["ids"] for row in found}


def accepted_without_case(store: Store, since: datetime) -> set[str]:
    """Samples whose label was accepted since then, and of which that label has made no version."""
    sql = """
        SELECT DISTINCT sample_id FROM task_states
        WHERE state = 'accepted' AND at > {since:DateTime64(6, 'UTC')} AND sample_id != ''
            AND label_id NOT IN (SELECT label_id FROM cases)
    """
    return {row["sample_id"] for row in store.query(sql, since=since)}


def withdrawn(store: Store, sample_ids: Iterable[str]) -> set[str]:
    return {row.sample_id for row in store.among(Withdrawal, "sample_id", sample_ids)}
