"""The sampling step."""

from collections.abc import Callable, Sequence
from datetime import datetime

from casemill.platform.stage import Context, Outcome, Ref, Stage, Tick
from casemill.review.sampling import growing
from casemill.review.sampling.draws import outside_frames, record
from casemill.review.sampling.late_ratings import LateRatings
from casemill.review.sampling.refit import refit
from casemill.review.sampling.schedule import due_on_import, due_on_request, due_on_tick
from casemill.review.sampling.seal import open_frames, seal_opened
from casemill.review.sampling.tables.frames import FrameRow
from casemill.traffic.assembly.public import RequestRow
from casemill_contracts.base import Event, Origin
from casemill_contracts.events.samples import DrawnTraceChanged, DrawRequested, SealRequested
from casemill_contracts.events.traffic import ImportClosed, ImportRemoved
from casemill_contracts.topics import DRAW_REQUESTS, IMPORTS


class Sampler(Stage):
    name = "sampling"
    # The reader of the first topic gets the ticks, which makes one worker the writer of all live frames.
    consumes = (DRAW_REQUESTS, IMPORTS)
    tick_seconds = 15

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._ratings = LateRatings(context.store)

    def handle(self, events: Sequence[Event]) -> Outcome:
        changed = {event.trace_key for event in events if isinstance(event, DrawnTraceChanged)}
        outcome = growing.follow(self.context, changed, self.context.now())
        for event in events:
            match event:
                case ImportClosed():
                    self._seal("import", due_on_import, event.closed_at)
                    self._ratings.count(event.closed_at, after_import=True)
                case ImportRemoved():
                    refit(self.context, event)
                case SealRequested():
                    self._seal("live", due_on_request, event.requested_at)
                case DrawRequested():
                    outcome.extend(self._draw(event))
        return outcome

    def tick(self, tick: Tick) -> Outcome:
        outcome, store = Outcome(), self.context.store
        if tick.settled_until:
            # By what has been assembled, so that our own lag is not taken for a trace's silence.
            watched = growing.watched(store, tick.now)
            outcome = growing.follow(self.context, watched, tick.settled_until)
            outcome.events += growing.missed_by_assembly(store, watched)
            self._seal("live", due_on_tick, tick.settled_until)
        self._ratings.count(tick.now)
        return outcome

    def _seal(self, origin: Origin, due: Callable[[Context, datetime], list[FrameRow]], at: datetime) -> None:
        seal_opened(self.context, origin)  # what a crash left
        if frames := due(self.context, at):
            open_frames(self.context, frames)
            seal_opened(self.context, origin)

    def _draw(self, event: DrawRequested) -> Outcome:
        requests = self.context.store.among(RequestRow, "trace_key", event.trace_keys)
        source = Ref(event.source_kind, event.source_id)
        return record(
            outside_frames(self.context, requests, event.purpose, source, event.inclusion_probability)
        )
