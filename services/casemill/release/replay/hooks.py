"""What replay must know of a run's reports. The gate answers."""

from collections.abc import Callable

from casemill.platform.db.store import Store
from casemill.platform.hooks import Hook

SIGNED_OFF = Hook[Callable[[Store, str], bool]]()
"""Whether someone has signed off a report on this run, which ends its blindness."""
