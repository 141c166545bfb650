"""Samples: the requests whose text is frozen for labels, exports and replay."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from casemill.platform.db.store import Store
from casemill.platform.db.table import SAMPLE_DAYS, Retention, Row, Table
from casemill.platform.db.tombstones import not_erased
from casemill.traffic.redaction.tables.leaks import held
from casemill.traffic.redaction.tables.searched import SEARCHED
from casemill_contracts.api.sampling import SampledRequest
from casemill_contracts.base import After
from casemill_contracts.chat import Conversation


class SampleFacts(SampledRequest):
    """What a sample copies from its request."""

    trace_key: Annotated[str, After("request_id")]
    arrived_at: Annotated[datetime, After("started_at")]


class SampleRow(Row, SampleFacts):
    """A request after the deep pass, frozen once it is drawn and its trace has ended."""

    table = Table(
        "samples",
        owner="redaction",
        order_by="sample_id",
        keep_earliest="frozen_at",
        retention=(Retention(SAMPLE_DAYS, "arrived_at"),),
        erase_by=("sample_id",),
        derived=(SEARCHED,),
        settings={"index_granularity": 256},
    )
    frozen_at: datetime
    content_hash: str
    conversation: Conversation


class Withdrawal(Row):
    """A sample that must not be shown, exported or replayed, because personal data survived in it."""

    table = Table(
        "withdrawals",
        owner="redaction",
        order_by="sample_id",
        keep_earliest="at",
        retention=(),
        erase_by=("sample_id",),
        tenant_filter="1",  # it only ever hides samples
    )
    sample_id: str
    by: str
    at: datetime


WITHDRAWN = "sample_id IN (SELECT sample_id FROM withdrawals)"
KEPT = f"NOT ({WITHDRAWN}) AND {not_erased('sample_id')}"
"""It can be read, or will be again once a flag on its words has been decided."""
READABLE = f"{KEPT} AND NOT ({held('sample_id')})"
"""The condition that every read of a sample's text, or of text derived from it, includes."""
READABLE_CASE = f"{READABLE} AND NOT ({held('case_id')})"
"""The same for rows that may belong to a written case, which has no sample."""


def content_hashes(store: Store, sample_ids: Iterable[str]) -> dict[str, str]:
    """The content hash of each of these samples that is already frozen."""
    sql = "SELECT sample_id, content_hash FROM samples WHERE sample_id IN {keys:Array(String)}"
    return store.lookup(sql, sample_ids)


def withdraw(sample_id: str, by: str, at: datetime) -> Withdrawal:
    """The row to commit with a report of personal data in a sample."""
    return Withdrawal(sample_id=sample_id, by=by, at=at)
