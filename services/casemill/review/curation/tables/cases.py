"""Cases: their versions, and every decision about each."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Literal

from casemill.lib.errors import NotFound
from casemill.platform.db.store import Store, chunks
from casemill.platform.db.table import SAMPLE_DAYS, Retention, Row, Table
from casemill.platform.db.tombstones import not_erased
from casemill.review.curation.tables.corpora import number_chunks
from casemill.traffic.redaction.public import READABLE_CASE, Withdrawal, held
from casemill_contracts.api.cases import CaseFacts, CaseKey, CaseState, Decision, ListedCase
from casemill_contracts.base import After
from casemill_contracts.chat import IF_ANY, Conversation
from casemill_contracts.checks import Expectation
from casemill_contracts.columns import Column, Dimension
from casemill_contracts.stubs import Stubs

WITHDRAWN_REASON = "its sample was withdrawn"
FLAGGED_REASON = "it holds flagged words, and is withheld until a curator has decided on them"


class CaseRow(Row, CaseFacts):
    """One version of a case. An edit makes the next version: only the removal of leaked words rewrites one."""

    table = Table(
        "cases",
        owner="curation",
        order_by="case_id, case_version",
        retention=(Retention(SAMPLE_DAYS, "kept_from"),),
        erase_by=("case_id", "sample_id"),
        settings={"index_granularity": 256},
    )
    label_id: Annotated[str, After("request_id")] = ""
    session_id: Annotated[str, After("tenant")] = ""
    user_id: str = ""
    conversation: Conversation
    """The input, with the recorded tool results, passages and answer. That answer may be a failed one."""
    expectation: Expectation
    unreplayable: Annotated[Dimension, After("recording_passed")] = ""
    fingerprints: Annotated[tuple[int, ...], Column("Array(UInt32)"), After("training_granted")] = ()
    """Hashes of what the user wrote, by which duplicates find it."""
    created_at: datetime
    arrived_at: datetime
    kept_from: datetime
    """The time of arrival, or the far future while a live snapshot holds this version."""
    stubs: Annotated[Stubs, IF_ANY] = ()
    shared_stubs: Annotated[Stubs, IF_ANY] = ()

    @property
    def is_picked(self) -> bool:
        """Someone made it of a request that has no label."""
        return bool(self.sample_id) and not (self.label_id or self.parent_id)


class DecisionRow(Row, Decision):
    """A version of a case entered a state. The latest decision stands."""

    table = Table(
        "case_decisions",
        owner="curation",
        order_by="case_id, case_version, at",
        retention=(),
        erase_by=("case_id", "sample_id"),
    )
    all_languages: bool = False
    """Whether rewordings and translations were sought in every language, and past a corpus's embedded start."""

    @property
    def summary(self) -> str:
        """Its state, and the check that led there, if one did."""
        outcomes = {"rejected": ("failed",), "in_review": ("could_not_run", "review")}.get(self.state, ())
        cause = next((check.name for check in self.checks if check.outcome in outcomes), None)
        return f"{self.state}: {cause}" if cause else self.state


class CaseVectorRow(Row):
    """Whether what the user wrote in a version is English, and its multilingual embedding once one was needed."""

    table = Table(
        "case_vectors",
        owner="curation",
        order_by="case_id, case_version",
        retention=(Retention(SAMPLE_DAYS, "arrived_at"),),
        erase_by=("case_id", "sample_id"),
    )
    case_id: str
    case_version: int
    sample_id: str
    arrived_at: datetime
    tongue: Literal["english", "foreign", ""]
    vector: str = ""
    """Signed bytes, in hexadecimal."""


def versions(store: Store, case_ids: Iterable[str]) -> dict[CaseKey, CaseRow]:
    """Every readable version of these cases, oldest first."""
    condition = f"case_id IN {{ids:Array(String)}} AND {READABLE_CASE} AND {not_erased('case_id')}"
    condition += " ORDER BY case_id, case_version"
    return {row.key: row for ids in chunks(case_ids) for row in store.where(CaseRow, condition, ids=ids)}


def latest(store: Store, case_ids: Iterable[str]) -> dict[str, CaseRow]:
    return {row.case_id: row for row in versions(store, case_ids).values()}


def latest_decisions(store: Store, case_ids: Iterable[str]) -> dict[CaseKey, DecisionRow]:
    """The latest decision about each version of these cases."""
    return {row.key: row for rows in histories(store, case_ids).values() for row in rows}


def histories(store: Store, case_ids: Iterable[str]) -> defaultdict[str, list[DecisionRow]]:
    """Each case's decisions, by version and then by time."""
    found = defaultdict[str, list[DecisionRow]](list)
    for row in sorted(store.among(DecisionRow, "case_id", case_ids), key=lambda row: (row.key, row.at)):
        found[row.case_id].append(row)
    return found


def history(store: Store, case_id: str) -> list[DecisionRow]:
    return histories(store, [case_id])[case_id]


def without_text(store: Store, case_id: str) -> DecisionRow | None:
    """The last decision about a case whose text has been withdrawn or has expired. An erased one has none."""
    if versions(store, [case_id]):
        return None
    condition = f"case_id = {{id:String}} AND {not_erased('case_id')} ORDER BY case_version DESC, at DESC"
    return store.first(DecisionRow, condition, id=case_id)


def _readable_where(store: Store, having: str, **parameters: object) -> set[CaseKey]:
    sql = f"""
        SELECT case_id, case_version FROM case_decisions
        WHERE (case_id, case_version) IN (SELECT case_id, case_version FROM cases WHERE {READABLE_CASE})
        GROUP BY case_id, case_version HAVING {having}
    """
    return {(row["case_id"], row["case_version"]) for row in store.query(sql, **parameters)}


def not_checked_against(store: Store, corpora: Sequence[str]) -> set[CaseKey]:
    """The readable versions that have yet to meet one of these corpus versions."""
    return _readable_where(
        store, "NOT hasAll(argMax(corpora, at), {corpora:Array(String)})", corpora=list(corpora)
    )


def not_checked_in_all_languages(store: Store) -> set[CaseKey]:
    return _readable_where(store, "NOT argMax(all_languages, at)")


def has_foreign_cases(store: Store) -> bool:
    return store.first(CaseVectorRow, "tongue = 'foreign'") is not None


class CaseSummary(ListedCase):
    """With what ties a case to others, which the API does not show."""

    session_id: Annotated[str, After("synthetic")]
    user_id: str
    near: tuple[str, ...]


def _latest_sql(own: Iterable[str], decided: Iterable[str]) -> str:
    """These columns of each case's latest version and of the latest decision on that, oldest case first."""
    return f"""
        SELECT * FROM (
            SELECT {", ".join(own)}, min(created_at) OVER (PARTITION BY case_id) AS first_at FROM cases
            ORDER BY case_version DESC LIMIT 1 BY case_id
        ) AS c
        JOIN (
            SELECT case_id, case_version, {", ".join(decided)} FROM case_decisions
            ORDER BY at DESC LIMIT 1 BY case_id, case_version
        ) AS d USING (case_id, case_version)
        ORDER BY first_at, case_id
    """


def summaries(store: Store) -> dict[str, CaseSummary]:
    """Every case, oldest first."""
    decided = ("state", "reason", "training_checked", "near")
    own = (name for name in CaseSummary.model_fields if name not in (*decided, "first_at"))
    return {row.case_id: row for row in store.select(CaseSummary, _latest_sql(own, decided))}


def require_known(case_ids: Iterable[str], known: Mapping[str, CaseSummary]) -> None:
    if unknown := set(case_ids) - set(known):
        raise NotFound(f"There is no case {min(unknown)}. `casemill cases list` shows the cases.")


def states(store: Store) -> dict[CaseKey, CaseState]:
    """Those of the cases that `summaries` gives, for a tenth of its cost."""
    rows = store.query(_latest_sql(("case_id", "case_version"), ("state",)))
    return {(row["case_id"], row["case_version"]): row["state"] for row in rows}


def sharing(store: Store, fingerprints: Sequence[int]) -> dict[int, list[str]]:
    """The readable cases that have each fingerprint."""
    sql = f"""
        SELECT fingerprint, groupUniqArray(case_id) AS ids FROM cases ARRAY JOIN fingerprints AS fingerprint
        WHERE fingerprint IN {{keys:Array(UInt32)}} AND {READABLE_CASE} GROUP BY fingerprint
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


def _held(store: Store, column: str, ids: Iterable[str]) -> set[str]:
    sql = f"SELECT {column} FROM (SELECT arrayJoin({{keys:Array(String)}}) AS {column}) WHERE {held(column)}"
    return {row[column] for keys in chunks(ids) for row in store.query(sql, keys=keys)}


def withheld(store: Store, sample_ids: Iterable[str]) -> set[str]:
    """Those that are withdrawn, or that wait for a decision on flagged words."""
    ids = set(sample_ids)
    return withdrawn(store, ids) | _held(store, "sample_id", ids)


def awaiting_flags(store: Store, cases: Iterable[Decision | ListedCase]) -> set[str]:
    """The ids of those cases that return once a flag on their words has been decided."""
    samples = {each.case_id: each.sample_id for each in cases}
    waiting = _held(store, "sample_id", samples.values()) - withdrawn(store, samples.values())
    return _held(store, "case_id", samples) | {id_ for id_, sample in samples.items() if sample in waiting}
