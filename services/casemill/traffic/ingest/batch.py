"""Records on their way to redaction, and what was refused among them."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from operator import itemgetter

from casemill.lib.bodies.shapes import Unreadable
from casemill.lib.key import Key
from casemill.platform.stage import Context, Outcome
from casemill.platform.tables.data_quality import DataFault
from casemill.traffic.ingest.scores import Scales
from casemill_contracts.api.ingest import RefusedRecord
from casemill_contracts.base import Event, Origin
from casemill_contracts.feedback import Feedback
from casemill_contracts.raw import Fragment, RawEvent, RawFeedback, RawFragment

_TICK = timedelta(microseconds=1)


@dataclass
class Batch:
    key: Key
    origin: Origin
    now: datetime
    tenants: tuple[str, ...] = ()
    """The only ones whose traffic the sender may write, if it is limited."""
    scales: Scales = field(default_factory=Scales)
    body_bytes: int = 0
    outcome: Outcome = field(default_factory=Outcome)
    accepted: int = 0
    repeated: int = 0
    """How many of the accepted records were already stored."""
    rejected: list[RefusedRecord] = field(default_factory=list)
    conflicts: list[RefusedRecord] = field(default_factory=list)
    sizes: Counter[str] = field(default_factory=Counter)
    """How many fragments each trace has here."""
    resent: set[str] = field(default_factory=set)
    """The ids of the requests that were already stored."""
    dropped: list[RefusedRecord] = field(default_factory=list)
    erased_ids: set[tuple[str | None, str]] = field(default_factory=set)
    """The applications and ids of the dropped requests."""
    ignored_fields: set[str] = field(default_factory=set)
    _accepted_at: list[tuple[int, int]] = field(default_factory=list)
    """For each accepted record, its position and how many events there were after it."""

    @classmethod
    def begun(cls, context: Context, origin: Origin, body: bytes) -> "Batch":
        scales = Scales(context.settings.ingest.feedback_scales)
        return cls(context.key, origin, context.now(), context.tenants, scales, len(body))

    def accept(self, position: int) -> None:
        """Call it once the record's fragments and feedback have been added."""
        self.accepted += 1
        self._accepted_at.append((position, len(self.outcome.events)))

    def drop(self, events: Sequence[RawEvent]) -> None:
        """Take erased events out again. A record counts as dropped once none of its events is left."""
        if not events:
            return
        gone = set(map(id, events))
        self.outcome.events = [event for event in self.outcome.events if id(event) not in gone]
        left = {self._record_of(event) for event in self.outcome.events if isinstance(event, RawEvent)}
        for record, event in {self._record_of(event): event for event in events}.items():
            if record not in left and record < len(self._accepted_at):
                self.accepted -= 1
                self.report_erased(
                    self._accepted_at[record][0], event.model_dump_json(exclude={"arrived_at"})
                )

    def refuse(self, code: str, reasons: Sequence[tuple[Event, str]]) -> None:
        """Take the records of these events out again, each with all its events."""
        refused = {self._record_of(event): (event, reason) for event, reason in reasons}
        if not refused:
            return
        self.outcome.events = [
            event for event in self.outcome.events if self._record_of(event) not in refused
        ]
        for record, (event, reason) in refused.items():
            if record < len(self._accepted_at):
                self.accepted -= 1
                span_id = event.fragment.span_id if isinstance(event, RawFragment) else ""
                self.reject(
                    self._accepted_at[record][0], reason, code, f"{event.partition_key()} {span_id} {reason}"
                )

    def _record_of(self, event: Event) -> int:
        assert isinstance(event, RawEvent)
        return bisect_right(self._accepted_at, (event.arrived_at - self.now) // _TICK, key=itemgetter(1))

    def report_erased(self, position: int, record: str) -> None:
        self.dropped.append(RefusedRecord(position=position, reason="it was erased, and is not stored again"))
        subject = self.key.digest("dropped", record)
        self.outcome.rows.append(DataFault(kind="dropped", subject=subject, reason="erased", at=self.now))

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

    def add_feedback(self, feedback: Feedback, *, carried: bool = False) -> None:
        if self.tenants:  # its request may not be here yet, so the two are matched when read
            feedback = feedback.model_copy(update={"tenants": self.tenants})
        self.outcome.events.append(
            RawFeedback(origin=self.origin, arrived_at=self._arrival(), feedback=feedback, carried=carried)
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
