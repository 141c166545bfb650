"""What ingest must know of stored traces before it replies. Redaction, which stores them, answers."""

from collections.abc import Callable, Iterable

from casemill.platform.db.store import Store
from casemill.platform.hooks import Hook

FIRST_FRAGMENTS = Hook[Callable[[Store, Iterable[str]], dict[str, str]]]()
"""For those of the trace keys that are known, the id of the fragment that came first."""

NAMING_OTHER_TENANTS = Hook[Callable[[Store, Iterable[str], Iterable[str]], set[str]]]()
"""Those of the trace keys whose trace names a tenant that is not among the given ones."""
