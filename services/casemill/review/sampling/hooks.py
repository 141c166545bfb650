"""What the allocation learns from labels. The quality service answers."""

from collections.abc import Callable
from datetime import datetime

from casemill.platform.db.store import Store
from casemill.platform.hooks import Hook

FAILURE_HISTORY = Hook[Callable[[Store, datetime], dict[str, tuple[int, int]]]]()
"""For each first signal, how many recent draws failed and how many were labelled."""
