"""What ingest must know of the store before it replies. The services that own those rows answer."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from casemill.platform.db.store import Store
from casemill.platform.hooks import Hook
from casemill.platform.stage import Context
from casemill_contracts.raw import RawFeedback

FIRST_FRAGMENTS = Hook[Callable[[Store, Iterable[str]], dict[str, str]]]()
"""For those of the trace keys that are known, the id of the fragment that came first."""

FRAGMENT_IDS = Hook[Callable[[Store, Iterable[str]], dict[str, list[str]]]]()
"""For those of the trace keys that are known, the ids of all their fragments."""

NAMING_OTHER_TENANTS = Hook[Callable[[Store, Iterable[str], Iterable[str]], set[str]]]()
"""Those of the trace keys whose trace names a tenant that is not among the given ones."""

STORED_UNDATED = Hook[Callable[[Context, Sequence[RawFeedback]], list[int]]]()
"""For each feedback record, how many times the same one has been stored without a time."""

HOLDERS = Hook[Callable[[Store, Iterable[str]], dict[tuple[str, str], str]]]()
"""For each application that has one of these request ids, the trace key of that request."""


class ErasedPerson(NamedTuple):
    erasure_id: str
    scope: str
    """`user` or `session`."""
    subject: str
    ordered_at: datetime
    marked: bool
    """False for an order of format 1, which left nothing by which to know its text."""


ERASED_PEOPLE = Hook[Callable[[Store], list[ErasedPerson]]]()
"""Every order to erase a user or a session."""
