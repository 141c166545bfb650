"""What the next allocation learns from labels."""

from datetime import datetime, timedelta

from casemill.platform.db.store import Store
from casemill.review.labeling.public import has_many_gaps, labelled_draws, reached
from casemill.review.sampling.public import FrameRow, Labelled

_MEMORY = timedelta(days=60)
_RECENT = "(SELECT source_id FROM draws WHERE drawn_at > {since:DateTime64(6, 'UTC')})"


def failure_history(store: Store, now: datetime) -> list[Labelled]:
    """The labels that count in the estimate, without those of strata whose gaps leave their rate open."""
    worked = reached(labelled_draws(store, _RECENT, since=now - _MEMORY))
    frames = store.among(FrameRow, "frame_id", (frame_id for frame_id, _ in worked))
    history = []
    for frame in sorted(frames, key=lambda each: (each.window_start, each.frame_id), reverse=True):
        for stratum in frame.strata:
            if not has_many_gaps(part := worked.get((frame.frame_id, stratum.name), [])):
                answered = [draw for draw in part if draw.passed is not None]
                history += [
                    Labelled(
                        draw.sample_id, draw.signal, stratum.population / len(answered), bool(draw.passed)
                    )
                    for draw in answered
                ]
    return history
