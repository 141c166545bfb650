"""Sealing a frame: fix its bounds, then its members and allocation, then draw."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby

from casemill.lib.ids import derive_id
from casemill.platform.db.store import Store
from casemill.platform.settings.sampling import SamplingSettings
from casemill.platform.stage import Context, Outcome
from casemill.review.sampling import members
from casemill.review.sampling.allocation import allocate
from casemill.review.sampling.budget import RECENT_WINDOWS, Spent, early_budget, frame_budget, window_budgets
from casemill.review.sampling.draws import draw_id, record, with_traces
from casemill.review.sampling.hooks import FAILURE_HISTORY
from casemill.review.sampling.learning import History, failures_by_signal, learn
from casemill.review.sampling.tables.draws import DrawRow
from casemill.review.sampling.tables.frames import FrameRow, FrameStage, frames_between, unsealed
from casemill.review.sampling.tables.ratings import count_ratings
from casemill.review.sampling.traits import with_traits
from casemill.traffic.assembly.public import RequestRow
from casemill_contracts.api.sampling import FrameKind
from casemill_contracts.base import Origin

_FRAMES_AT_ONCE = 30
_DRAWS_AT_ONCE = 6000
_LABELS_TO_LEARN_FROM = 6000


def frames_for(
    context: Context,
    origin: Origin,
    windows: Sequence[members.UnframedWindow],
    *,
    until: datetime,
    cutoff: datetime,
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
            window_budget=_late_budget(policy, earlier) if late else policy.budget,
            undated=alone,
        )
        if frame.kind != "early" or early_budget(frame, earlier):
            frames.append(frame)
    return frames


def _late_budget(policy: SamplingSettings, earlier: Sequence[FrameRow]) -> int:
    """The share of the budget that the window was given when it closed."""
    closed = min((each for each in earlier if each.kind != "early"), key=lambda each: each.cutoff)
    return max(policy.budget * closed.window_budget // closed.policy.budget, 1)


def open_frames(context: Context, frames: Sequence[FrameRow]) -> None:
    """Store new frames with what the labels have taught so far, which later labels then cannot change."""
    store, first = context.store, frames[0]
    labels = context.ask(FAILURE_HISTORY)(store, first.cutoff) if first.policy.learn_risk else []
    scores = learn(with_traits(store, labels[:_LABELS_TO_LEARN_FROM]))
    store.insert(frame.model_copy(update={"risk_scores": scores}) for frame in frames)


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
    cells = members.cells(store, frames)
    history = failures_by_signal(context.ask(FAILURE_HISTORY)(store, first.cutoff))
    since = first.window_start - RECENT_WINDOWS * first.policy.window
    existing = frames_between(store, first.origin, since, frames[-1].window_start)
    if first.policy.follow_traffic:
        frames = _following_traffic(frames, cells, existing)
    planned = [
        _planned(f, cells[f.frame_id], [e for e in existing if e.window_start == f.window_start], history)
        for f in frames
    ]
    store.insert(planned)
    return planned


def _following_traffic(
    frames: Sequence[FrameRow], cells: Mapping[str, Sequence[members.Cell]], existing: Sequence[FrameRow]
) -> list[FrameRow]:
    """The frames, those that close a window with a budget that suits its size."""
    policy = frames[0].policy
    windows: dict[datetime, list[FrameRow]] = defaultdict(list)
    for each in existing:
        if each.drawn and not each.undated and each.policy.window == policy.window:
            windows[each.window_start].append(each)
    closing = {
        frame.frame_id: sum(cell.requests for cell in cells[frame.frame_id] if not cell.exclusion)
        + sum(each.population for each in windows.pop(frame.window_start, ()))
        for frame in frames
        if frame.kind == "regular" and not frame.undated
    }
    recent = [
        Spent(
            sum(each.population for each in its),
            its[0].policy.budget - sum(each.drawn for each in its if each.kind != "supplementary"),
        )
        for its in windows.values()
    ]
    budgets = dict(zip(closing, window_budgets(policy.budget, list(closing.values()), recent), strict=True))
    return [f.model_copy(update={"window_budget": budgets.get(f.frame_id, f.window_budget)}) for f in frames]


def _planned(
    frame: FrameRow, cells: Sequence[members.Cell], siblings: Sequence[FrameRow], history: History
) -> FrameRow:
    population, excluded = members.count_eligible(cells)
    policy = frame.policy
    budget = frame_budget(frame, population, siblings)
    eligible = (cell for cell in cells if not cell.exclusion)
    strata = allocate(eligible, budget, policy.floor, history, policy.strata, frame.risk_scores)
    banded = {signal for stratum in strata if stratum.risk for signal in stratum.signals}
    return frame.model_copy(
        update={
            "stage": FrameStage.PLANNED,
            "population": population,
            "excluded": excluded,
            "drawn": sum(stratum.drawn for stratum in strata),
            "strata": tuple(strata),
            "risk_scores": tuple(each for each in frame.risk_scores if not banded.isdisjoint(each.base)),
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
