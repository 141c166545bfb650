"""Keeping the raw feedback rate up to date with feedback that comes after a seal."""

from datetime import datetime, timedelta

from casemill.platform.db.store import Store
from casemill.review.sampling.tables.frames import sealed_frames
from casemill.review.sampling.tables.ratings import count_ratings, last_feedback

_EVERY = timedelta(minutes=5)
_FOLLOWED_FOR = timedelta(days=7)


class LateRatings:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._counted_through: datetime | None = None
        self._due: datetime | None = None

    def count(self, now: datetime, *, after_import: bool = False) -> None:
        """Count recent frames again. An import can bring feedback on any imported frame, however old."""
        if not after_import and self._due and now < self._due:
            return
        last = last_feedback(self._store)
        if last and (after_import or last != self._counted_through):
            frames = [
                frame
                for frame in sealed_frames(self._store)
                if frame.cutoff < last
                and (now - frame.cutoff < _FOLLOWED_FOR or (after_import and frame.origin == "import"))
            ]
            if frames:
                count_ratings(self._store, frames, now)
            self._counted_through, self._due = last, now + _EVERY
