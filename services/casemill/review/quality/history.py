"""What the next allocation learns from labels."""

from datetime import datetime, timedelta

from casemill.platform.db.store import Store
from casemill.review.labeling.public import has_many_gaps, labelled_draws, reached

_MEMORY = timedelta(days=60)
_RECENT = "(SELECT source_id FROM draws WHERE drawn_at > {since:DateTime64(6, 'UTC')})"


def failure_history(store: Store, now: datetime) -> dict[str, tuple[int, int]]:
    """The labels that count in the estimate, without those of strata whose gaps leave their rate open."""
    history: dict[str, tuple[int, int]] = {}
    for part in reached(labelled_draws(store, _RECENT, since=now - _MEMORY)).values():
        for draw in () if has_many_gaps(part) else part:
            if draw.passed is not None:
                failed, labelled = history.get(draw.signal, (0, 0))
                history[draw.signal] = failed + (not draw.passed), labelled + 1
    return history
