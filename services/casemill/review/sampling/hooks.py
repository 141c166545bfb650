"""What the allocation learns from labels. The quality service answers."""

from collections.abc import Callable
from datetime import datetime

from casemill.platform.db.store import Store
from casemill.platform.hooks import Hook
from casemill.review.sampling.learning import Labelled

FAILURE_HISTORY = Hook[Callable[[Store, datetime], list[Labelled]]]()
"""The recent labels that count in the estimate, those of the newest window first."""
