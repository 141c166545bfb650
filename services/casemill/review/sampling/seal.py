"""Sealing a frame: fix its bounds, then its members and allocation, then draw."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby

from casemill.lib.ids import derive_id
from casemill.platform.db.store import Store
from casemill.platform.stage import Context, Outcome
from casemill.review.sampling import members
from casemill.review.sampling.allocation import History, allocate
from casemill.review.sampling.budget import early_budget, frame_budget
from casemill.review.sampling.draws import draw_id, record, with_traces
from casemill.review.sampling.hooks import FAILURE_HISTORY
from casemill.review.sampling.tables.draws import DrawRow
from casemill.review.sampling.tables.frames import FrameRow, FrameStage, frames_between, unsealed
from casemill.review.sampling.tables.ratings import count_ratings
from casemill.traffic.assembly.public import RequestRow
from casemill_contracts.api.sampling import FrameKind
from casemill_contracts.base import Origin

_FRAMES_AT_ONCE = 30
_DRAWS_AT_ONCE = 6000


def frames_for(
    context: Context, origin: Origin, windows: Sequence[members.Waiting], *, until: datetime, cutoff: datetime
) -> list[FrameRow]:
    """The next frame of each window, not yet stored. A window that is still open needs budget for one."""
    policy = context.settings.sampling
    existing = frames_between(context.store, origin, windows[0].start, windows[-1].start) if windows else []
    frames = []
    for start, undated in windows:
        earlier, end = [each for each in existing if each.window_start == start], start + policy.window
        # Two undated files share nothing but the day on which they were read.
        alone = origin == "import" and undated
        late = not alone and any(each.kind != "early" for each in earlier)
        kind: FrameKind = "supplementary" if late else "regular"
        frame = FrameRow(
            frame_id=_free_id(origin, start, earlier),
            origin=origin,
            kind="early" if kind == "regular" and until < end else kind,
            window_start=start,
            window_end=end,
            until=until,
            cutoff=cutoff,
            policy_version=policy.version,
            policy=policy,
        )
        if frame.kind != "early" or early_budget(frame, earlier):
            frames.append(frame)
    return frames


def _free_id(origin: Origin, start: datetime, earlier: Sequence[FrameRow]) -> str:
    """Undoing an import can leave a gap among a window's frames."""
    ids = (derive_id("frm", origin, start.timestamp(), number) for number in range(len(earlier) + 1))
    taken = {frame.frame_id for frame in earlier}
    return next(id_ for id_ in ids if id_ not in taken)


def seal_opened(context: Context, origin: Origin) -> None:
    """Take every opened frame to its end, from whichever stage it is at."""
    for _, together in groupby(unsealed(context.store, origin), lambda f: (f.cutoff, f.policy_version)):
        frames = list(together)
        count = min(max(_DRAWS_AT_ONCE // frames[0].policy.budget, 1), _FRAMES_AT_ONCE)
        for start in range(0, len(frames), count):
            context.pipeline.commit("sampling", _seal(context, frames[start : start + count]))


def _seal(context: Context, frames: Sequence[FrameRow]) -> Outcome:
    planned = [frame for frame in frames if frame.stage == FrameStage.PLANNED]
    if opened := [frame for frame in frames if frame.stage == FrameStage.OPENED]:
        planned += _plan(context, opened)
    return carry_out(context, planned)


def carry_out(context: Context, planned: Sequence[FrameRow], earlier: Sequence[DrawRow] = ()) -> Outcome:
    """Count and draw as the frames' strata say. `earlier` draws of theirs are given new weights."""
    store, outcome = context.store, Outcome()
    if drawing := [frame for frame in planned if frame.drawn]:
        members.count_slices(store, drawing)
        count_ratings(store, drawing, context.now())
        due = {draw.trace_key: draw for draw in _draws(store, drawing, context.now())}
        weights = {"inclusion_probability", "position"}
        kept = [
            old.model_copy(update=due.pop(old.trace_key).model_dump(include=weights))
            for old in earlier
            if old.trace_key in due
        ]
        draws = list(due.values())
        requests = store.among(RequestRow, "trace_key", (draw.trace_key for draw in draws))
        outcome = record(with_traces(context, draws, requests))
        outcome.rows += kept
    outcome.marks += [frame.model_copy(update={"stage": FrameStage.SEALED}) for frame in planned]
    return outcome


def _plan(context: Context, frames: Sequence[FrameRow]) -> list[FrameRow]:
    store = context.store
    members.enrol(context, frames)
    first = frames[0]
    cells, history = members.cells(store, frames), context.ask(FAILURE_HISTORY)(store, first.cutoff)
    existing = frames_between(store, first.origin, first.window_start, frames[-1].window_start)
    planned = [
        _planned(f, cells[f.frame_id], [e for e in existing if e.window_start == f.window_start], history)
        for f in frames
    ]
    store.insert(planned)
    return planned


def _planned(
    frame: FrameRow, cells: Sequence[members.Cell], siblings: Sequence[FrameRow], history: History
) -> FrameRow:
    counts: Counter[str] = Counter()
    for cell in cells:
        counts[cell.exclusion] += cell.requests
    population, policy = counts.pop("", 0), frame.policy
    budget = frame_budget(frame, population, siblings)
    strata = allocate((c for c in cells if not c.exclusion), budget, policy.floor, history, policy.strata)
    return frame.model_copy(
        update={
            "stage": FrameStage.PLANNED,
            "population": population,
            "excluded": dict(counts),
            "drawn": sum(stratum.drawn for stratum in strata),
            "strata": tuple(strata),
        }
    )


def _draws(store: Store, frames: Sequence[FrameRow], now: datetime) -> Iterator[DrawRow]:
    chosen = members.lowest(store, frames)
    for frame in frames:
        for stratum in frame.strata:
            for rank, member in enumerate(chosen[frame.frame_id, stratum.name]):
                yield DrawRow(
                    **member.model_dump(include=set(DrawRow.model_fields)),
                    draw_id=draw_id(member.sample_id, "estimate", frame.frame_id),
                    purpose="estimate",
                    source_kind="frame",
                    source_id=frame.frame_id,
                    policy_version=frame.policy_version,
                    stratum=stratum.name,
                    inclusion_probability=stratum.probability,
                    position=rank / stratum.drawn,
                    drawn_at=now,
                )
