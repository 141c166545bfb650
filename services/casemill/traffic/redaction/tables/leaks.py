"""Words that redaction missed, by their keyed hashes, and the requests that are withheld because of them."""

from datetime import datetime
from typing import Annotated, Any, Self

from casemill.lib.ids import derive_id
from casemill.platform.db.table import TEXT_FREE_DAYS, Retention, Row, Table
from casemill.privacy import spans
from casemill_contracts.api.leaks import LeakFacts
from casemill_contracts.columns import Column

OPEN = ("flagged", "confirmed")
"""The states in which text that holds the words is withheld."""
IN_FORCE = ("confirmed", "removed")
"""Those in which the words are removed from new text."""

_STEPS = {"flagged": 0, "confirmed": 2, "rejected": 2, "removed": 3, "stopped": 5}
_TYPES = {"name": spans.PERSON, "address": spans.ADDRESS, "secret": spans.SECRET}


class LeakRow(Row, LeakFacts):
    """A flag on selected words, and once it is confirmed, the rule that removes them. It outlives erasure."""

    table = Table(
        "leaks",
        owner="redaction",
        order_by="leak_id",
        keep_highest="version",
        retention=(),
        erase_by=(),
        tenant_filter="1",  # it only ever hides text
    )
    trace_key: str
    phrases: tuple[str, ...]
    """Keyed hashes."""
    tenants: tuple[str, ...] = ()
    """If whoever flagged was limited to tenants, only their requests are withheld."""
    version: Annotated[int, Column("UInt8")] = 0
    """It follows from how far the flag has come, so a search that ends late undoes no decision."""
    swept_again: bool = False
    """Stored text was searched once more, some time after the removal."""

    def moved(self, **changes: Any) -> Self:
        row = self.model_copy(update=changes)
        further = {"flagged": row.searched is not None, "removed": row.swept_again}.get(row.state, False)
        return row.model_copy(update={"version": _STEPS[row.state] + further})

    @property
    def typed_phrases(self) -> list[tuple[str, str]]:
        """Each with the type of its placeholder."""
        return [(phrase, _TYPES.get(self.kind, "PERSONAL_DATA")) for phrase in self.phrases]

    def withholds(self, tenant: str) -> bool:
        return not self.tenants or tenant in self.tenants

    def hold(
        self, trace_key: str, sample_id: str, tenant: str, case_id: str = "", *, in_sample: bool = False
    ) -> "Hold":
        return Hold(
            leak_id=self.leak_id,
            trace_key=trace_key,
            sample_id=sample_id,
            case_id=case_id,
            in_sample=in_sample,
            withheld=self.withholds(tenant),
            flagged_at=self.flagged_at,
        )


class Hold(Row):
    """A request or a written case that holds a flag's words. It is withheld while that flag is open."""

    table = Table(
        "leak_holds",
        owner="redaction",
        order_by="leak_id, trace_key, sample_id, case_id, in_sample",
        keep_highest="withheld",
        retention=(Retention(TEXT_FREE_DAYS, "flagged_at"),),
        erase_by=("trace_key", "sample_id", "case_id"),
        tenant_filter="1",  # it only ever hides text
    )
    leak_id: str
    trace_key: str
    sample_id: str
    """Empty if the words were met before the request was assembled."""
    case_id: str
    """Of a case that has no sample, and then the only id."""
    in_sample: bool
    """They are in the text that labelers read, and not just in a comment, a note or a replay's output."""
    withheld: Annotated[int, Column("UInt8")]
    """0 for another tenant's request, which is only counted."""
    flagged_at: datetime


HOLDING = f"withheld AND leak_id IN (SELECT leak_id FROM leaks WHERE state IN {OPEN})"


def held(column: str) -> str:
    """The condition that a row's `sample_id`, `trace_key` or `case_id` is withheld for now."""
    return f"{column} IN (SELECT {column} FROM leak_holds WHERE {column} != '' AND {HOLDING})"


def new_leak(sample_id: str, phrases: tuple[str, ...], earlier: int, **facts: Any) -> LeakRow:
    """A retry gets the same id. The same words get a new one after each of their `earlier` flags."""
    leak_id = derive_id("leak", sample_id, phrases, earlier)
    return LeakRow(leak_id=leak_id, sample_id=sample_id, phrases=phrases, **facts)
