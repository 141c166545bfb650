"""What a step is: events or a tick in; rows, events and lineage out. It knows no transport.

Delivery is at least once. A step that sees the same input again must return the same ids, and
must return its events again even if its rows are already stored.
"""

import copy
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

from opentelemetry import trace
from prometheus_client import CollectorRegistry

from casemill.lib.key import Key
from casemill.platform.db.store import Store
from casemill.platform.db.table import Row
from casemill.platform.hooks import Hook
from casemill.platform.settings.settings import Settings
from casemill.privacy.learned import Learned
from casemill.privacy.redactor import Redactor
from casemill_contracts.base import Event, Stamp
from casemill_contracts.topics import Topic

T = TypeVar("T")

LEARNED = Hook[Callable[["Context"], Learned]]()
"""The words that curators have confirmed as leaks. Redaction answers."""
PUT_OFF = Hook[Callable[["Context"], Sequence[Event]]]()
"""The events that have assembly do at once what it has left for later."""


class Ref(NamedTuple):
    """A thing in the lineage, such as `Ref("sample", sample_id)`. A request's id is its trace key."""

    kind: str
    id: str


@dataclass(frozen=True, slots=True)
class Link:
    """`made` came from `source`. Give the request's ids whenever the link is about one request."""

    made: Ref
    source: Ref
    request_id: str = ""
    sample_id: str = ""
    trace_key: str = ""
    note: str = ""
    """A few text-free words for the reader, such as a stratum or a decision."""
    case_id: str = ""
    """Give it whenever the link is about one case, since a written case has no sample."""
    stamp: Stamp | None = None
    """Set if an earlier step made it, and passed its link on in an event."""


@dataclass
class Outcome:
    """What a step did. The runner writes rows, then lineage, then publishes, then writes marks."""

    rows: list[Row] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    marks: list[Row] = field(default_factory=list)
    """Rows that say "this is done", such as a window's seal. Until they exist the work is repeated."""
    source_spans: list[tuple[str, str]] = field(default_factory=list)
    """The applications' trace ids and span ids, to which the step's span links."""
    more: bool = False
    """Work remains: tick again at once."""

    def extend(self, other: "Outcome") -> None:
        self.rows += other.rows
        self.events += other.events
        self.links += other.links
        self.marks += other.marks
        self.source_spans += other.source_spans
        self.more |= other.more


@dataclass(frozen=True)
class Tick:
    now: datetime
    settled_until: datetime | None
    """Everything acknowledged before this time has been assembled. None until that is known."""


class Stage:
    """One stage of the pipeline. Its `handle` and `tick` never run at the same time in one worker."""

    name: ClassVar[str]
    version: ClassVar[str] = "1"
    consumes: ClassVar[tuple[Topic, ...]] = ()
    max_batch: ClassVar[int] = 500
    linger_seconds: ClassVar[float] = 0
    """How long its input may wait for a fuller batch. An insert costs about the same for 1 row as for 500."""
    tick_seconds: ClassVar[float | None] = None
    """How often a server ticks it. Of a step's workers, only one gets these ticks."""
    span_per_item: ClassVar[bool] = True
    """High-volume steps turn this off, and have one span for each batch."""

    def __init__(self, context: "Context") -> None:
        self.context = context

    @classmethod
    def has_one_leader(cls) -> bool:
        """Its topics cannot be shared out, so one process runs all steps of its service, and others stand by."""
        return bool(cls.consumes) and not any(topic.partitioned for topic in cls.consumes)

    def handle(self, events: Sequence[Any]) -> Outcome:
        return Outcome()

    def tick(self, tick: Tick) -> Outcome:
        return Outcome()

    def written(self, outcome: Outcome) -> None:
        """Called once the outcome of a batch can be queried."""

    def close(self) -> None:
        """Stop whatever the step runs in the background."""


class Backlog(NamedTuple):
    step: str
    topic: str
    records: int
    oldest: datetime | None


class TopicState(NamedTuple):
    """A topic as Kafka really has it. Counts of replicas are those of its worst partition."""

    retention: timedelta | None
    """None is for ever."""
    compacted: bool
    max_message_bytes: int
    replicas: int
    in_sync: int
    min_in_sync: int
    unclean_election: bool
    brokers: int
    """How many of the cluster's are up."""


class Pipeline(Protocol):
    """The running system, as routes and background work see it."""

    def commit(self, step: str, outcome: Outcome) -> None:
        """Do the bookkeeping for work done outside `handle` and `tick`. It is durable on return."""

    def settle(self, timeout: float, through: Topic | None = None, key: Hashable = None) -> bool:
        """Wait until what was published so far has flowed through a topic, or through all of them.

        Calls with the same `key` are one wait, for what was published before the first. Without one, a wait
        would never end while live traffic keeps the backlog longer than `timeout`.
        """

    def backlog(self) -> list[Backlog]:
        """What each step has yet to read, whether or not it is running."""

    def ping(self) -> None:
        """Raises `Unavailable` while Kafka is away."""

    def topic_states(self) -> dict[Topic, TopicState]:
        """There are none without Kafka."""

    def oversized(self, events: Sequence[Event]) -> list[tuple[Event, str]]:
        """Those that are too large to publish, each with the reason."""


@dataclass
class Context:
    """What a service is given."""

    settings: Settings
    store: Store
    key: Key
    now: Callable[[], datetime]
    metrics: CollectorRegistry
    answers: Mapping[Hook[Any], Any]
    pipeline: Pipeline = field(init=False)
    tenants: tuple[str, ...] = field(default=(), init=False)
    """If any, `store` shows only their rows, and ingest takes only their traffic."""
    _whole: "Context | None" = field(default=None, init=False)
    _shared: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)
    _remembered: dict[Callable[..., Any], Any] | None = field(default=None, init=False)
    _locks: dict[Hashable, threading.Lock] = field(default_factory=dict, init=False)

    @property
    def redactor(self) -> Redactor:
        """All text passes through this before it is stored."""
        redactor = self.shared(_redactor)
        redactor.learn(self.ask(LEARNED)(self))
        return redactor

    def ask(self, hook: Hook[T]) -> T:
        """The function that answers a hook."""
        answer: T = self.answers[hook]
        return answer

    def stamp(self, step: str, version: str) -> Stamp:
        """For what the running batch or tick makes."""
        trace_id = trace.format_trace_id(trace.get_current_span().get_span_context().trace_id)
        return Stamp(step=step, step_version=version, step_trace_id=trace_id, at=self.now())

    def within(self, tenants: tuple[str, ...]) -> "Context":
        """The view of a token that is limited to tenants. What is `shared` is not limited."""
        if not tenants:
            return self
        view = copy.copy(self)
        view.tenants, view._whole, view._remembered = tenants, self._whole or self, None
        view.store = self.store.within(view.stored_tenants)
        return view

    def for_one_read(self) -> "Context":
        """The view of a request that changes nothing, in which `once` remembers."""
        view = copy.copy(self)
        view._whole, view._remembered = self._whole or self, {}
        return view

    def once(self, read: Callable[["Context"], T]) -> T:
        """What several parts of a page need is read for the first of them. Elsewhere it is read each time."""
        if self._remembered is None:
            return read(self)
        if read not in self._remembered:
            self._remembered[read] = read(self)
        found: T = self._remembered[read]
        return found

    @property
    def stored_tenants(self) -> tuple[str, ...]:
        """`tenants` as rows may spell them, since a name that holds personal data is stored as a hash."""
        return (*self.tenants, *map(self.key.pseudonym, self.tenants))

    def lock(self, name: str) -> threading.Lock:
        """This process's one lock of that name."""
        return self._locks.setdefault(name, threading.Lock())

    def shared(self, build: Callable[["Context"], T]) -> T:
        """This process's one instance of something costly or stateful, built on first use."""
        if build not in self._shared:
            with self._locks.setdefault(build, threading.Lock()):
                if build not in self._shared:
                    self._shared[build] = build(self._whole or self)
        instance: T = self._shared[build]
        return instance


def _redactor(context: Context) -> Redactor:
    redactor = Redactor(context.key, context.settings.privacy.rules, context.settings.models_dir)
    context.store.barrier.listeners.append(redactor.forget)
    return redactor
