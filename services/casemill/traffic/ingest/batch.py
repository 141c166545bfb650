"""Records on their way to redaction, and what was refused among them."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from casemill.lib.bodies.shapes import Unreadable
from casemill.lib.key import Key
from casemill.platform.step import Outcome
from casemill.platform.tables.data_quality import DataFault
from casemill_contracts.api.ingest import RefusedRecord
from casemill_contracts.base import Origin
from casemill_contracts.raw import Feedback, Fragment, RawFeedback, RawFragment

_TICK = timedelta(microseconds=1)


@dataclass
class Batch:
    key: Key
    origin: Origin
    now: datetime
    tenants: tuple[str, ...] = ()
    """The only ones whose traffic the sender may write, if it is limited."""
    outcome: Outcome = field(default_factory=Outcome)
    accepted: int = 0
    repeated: int = 0
    """How many of the accepted records were already stored."""
    rejected: list[RefusedRecord] = field(default_factory=list)
    conflicts: list[RefusedRecord] = field(default_factory=list)
    sizes: Counter[str] = field(default_factory=Counter)
    """How many fragments each trace has here."""

    def owned(self, fragment: Fragment) -> Fragment:
        """The fragment under a tenant of the sender's. With just one, the sender need not name it."""
        if not self.tenants or fragment.tenant in self.tenants:
            return fragment
        if fragment.tenant or len(self.tenants) > 1:
            raise Unreadable("it does not name a tenant of your token", "wrong_tenant")
        return fragment.model_copy(update={"tenant": self.tenants[0]})

    def add_fragment(self, trace: str, fragment: Fragment) -> None:
        fragment = self.owned(fragment)
        self.sizes[trace] += 1
        self.outcome.events.append(
            RawFragment(origin=self.origin, arrived_at=self._arrival(), trace=trace, fragment=fragment)
        )

    def add_feedback(self, feedback: Feedback) -> None:
        if self.tenants:  # its request may not be here yet, so the two are matched when read
            feedback = feedback.model_copy(update={"tenants": self.tenants})
        if self.origin == "live" and feedback.timestamp is None:
            # Else someone who goes back to an earlier rating would seem to repeat it, and be ignored.
            feedback = feedback.model_copy(update={"timestamp": self._arrival()})
        self.outcome.events.append(
            RawFeedback(origin=self.origin, arrived_at=self._arrival(), feedback=feedback)
        )

    def reject(self, position: int, reason: str, code: str, record: str) -> None:
        """The fault is named for the record, so that sending it again does not count it again."""
        self.rejected.append(RefusedRecord(position=position, reason=reason))
        self.count_fault(code, record)

    def count_fault(self, code: str, record: str) -> None:
        subject = self.key.digest("rejected", record)
        self.outcome.rows.append(DataFault(kind="rejected", subject=subject, reason=code, at=self.now))

    def _arrival(self) -> datetime:
        """Arrival times keep the records' order, so "first" and "latest" also hold within a batch."""
        return self.now + _TICK * len(self.outcome.events)
