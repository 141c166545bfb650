"""What the deep pass reads. Assembly, which makes requests from fragments, answers all but the last."""

from collections.abc import Callable, Collection, Iterable

from casemill.platform.db.store import Store
from casemill.platform.hooks import Hook
from casemill.traffic.redaction.tables.samples import SampleFacts
from casemill_contracts.chat import Conversation

ASSEMBLED = Hook[Callable[[Store, Iterable[str]], list[tuple[SampleFacts, Conversation | None]]]]()
"""The requests that have these trace keys, each with its text unless that has expired."""

COMMENTED = Hook[Callable[[Store, Iterable[str] | None], list[tuple[str, str]]]]()
"""The trace key and feedback id of each unexpired comment on these requests, or else on any sample."""

SEALED = Hook[Callable[[Store], Collection[str]]]()
"""The samples behind the cases of sealed holdouts. Curation answers."""
