"""What replay must know of a run's reports. The gate answers."""

from collections.abc import Callable

from casemill.platform.db.store import Store
from casemill.platform.hooks import Hook
from casemill.release.replay.tables.results import ResultRow

SIGNED_OFF = Hook[Callable[[Store, str], bool]]()
"""Whether someone has signed off a report on this run, which ends its blindness."""

WATCH_FOR_FAIL = Hook[Callable[[Store, str], Callable[[ResultRow], bool]]]()
"""For a run, a function that is told each new result, and says whether the verdict can now only be FAIL."""
