"""The frames, draws and labels that an estimate rests on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cached_property

from casemill.platform.stage import Context
from casemill.review.labeling.public import (
    Drawn,
    SampleLabel,
    labelled_draws,
    reached,
    sample_labels,
    versions_used,
)
from casemill.review.quality.versions import under_version
from casemill.review.sampling.public import OF_PERIOD, FrameRow, Size, Slice, period, slice_sizes
from casemill_contracts.api.quality import LabelChoice

EVERY = 2**31


def overlapping(frames: Iterable[FrameRow], since: datetime | None, until: datetime | None) -> list[FrameRow]:
    return [
        f for f in frames if (not since or f.window_end > since) and (not until or f.window_start < until)
    ]


def in_period(frames: Sequence[FrameRow], choice: LabelChoice) -> list[FrameRow]:
    """The frames with draws whose windows overlap the period."""
    kept = [frame for frame in overlapping(frames, choice.since, choice.until) if frame.drawn]
    if kept and choice.days:
        newest = max(frame.window_end for frame in kept)
        return [frame for frame in kept if newest - frame.window_end < timedelta(days=choice.days)]
    return kept


class Evidence:
    """Of some frames, and of the requests that were picked out in the chosen period. Each part is read at first use.

    Frames span applications and tenants, so they are always read whole, and `within` names the slices of
    one dimension that the labels and sizes are then narrowed to.
    """

    def __init__(
        self,
        context: Context,
        choice: LabelChoice,
        frames: Sequence[FrameRow],
        *,
        within: Sequence[Slice] = (),
        sliced: bool = False,
    ) -> None:
        self.context, self.store = context, context.store.unfiltered
        self.choice, self.frames, self.within = choice, frames, within
        self._sliced = sliced or bool(within)

    @cached_property
    def sizes(self) -> list[Size] | None:
        """Those of `within`."""
        if not self.within:
            return None
        found = slice_sizes(self.store, self.frames, [self.within[0][0]], EVERY) if self.frames else ()
        return [size for size in found if size.slice in self.within]

    @cached_property
    def draws(self) -> list[Drawn]:
        if not self.frames:
            return []
        ids, version = {frame.frame_id for frame in self.frames}, self.choice.guideline_version
        read = labelled_draws(
            self.store, OF_PERIOD, source=self.choice.source, sliced=self._sliced, **period(self.frames)
        )
        draws = [draw for draw in read if draw.frame_id in ids]
        if not version:
            return draws
        used = versions_used(self.store)
        before = set(used[: used.index(version)] if version in used else ())
        earlier = {label.sample_id for label in self._whole if not before.isdisjoint(label.versions)}
        return under_version(
            draws, {label.sample_id: label for label in self._whole if self._chosen(label)}, earlier
        )

    @cached_property
    def worked(self) -> list[Drawn]:
        """The draws that count, gaps included."""
        return [draw for part in reached(self.draws).values() for draw in part]

    @cached_property
    def counted(self) -> set[str]:
        """The samples whose labels count."""
        return {draw.sample_id for draw in self.worked if draw.passed is not None}

    @cached_property
    def all_labels(self) -> list[SampleLabel]:
        """Of whatever source and version."""
        return [label for label in self._whole if self._is_within(label)]

    @cached_property
    def labels(self) -> list[SampleLabel]:
        return [label for label in self.all_labels if self._chosen(label)]

    @cached_property
    def codes(self) -> dict[str, Sequence[str]]:
        """Of each failed sample. A failure without a code has the empty one."""
        return {label.sample_id: label.codes or ("",) for label in self.labels if not label.passed}

    def failures_by(self, kinds: Callable[[SampleLabel], Iterable[str]]) -> dict[str, list[SampleLabel]]:
        found = defaultdict(list)
        for label in self.labels:
            for kind in () if label.passed else kinds(label):
                found[kind].append(label)
        return found

    def count_by_status(self, labels: Iterable[SampleLabel]) -> Counter[str]:
        """How many of these count, are of `picked` requests, or are `ahead` of their turn."""
        return Counter(
            "counted" if label.sample_id in self.counted else "picked" if label.picked else "ahead"
            for label in labels
        )

    def picked(self) -> int:
        """The labels of picked requests that do not count. The overview asks, so this reads no others."""
        read = self._whole if "_whole" in vars(self) else self._read(only_picked=True)
        labels = [label for label in read if label.picked and self._is_within(label) and self._chosen(label)]
        return self.count_by_status(labels)["picked"]

    def left_out_by_version(self) -> tuple[int, int]:
        """How many labels of random samples the choice of a version leaves out, and how many of those are gaps."""
        if not self.choice.guideline_version:
            return 0, 0
        own = {draw.sample_id for draw in self.draws if draw.passed is not None}
        others = {
            label.sample_id
            for label in self.all_labels
            if label.frame_id and label.sample_id not in own and self.choice.source in (None, label.source)
        }
        return len(others), sum(draw.sample_id in others for draw in self.worked)

    @cached_property
    def _whole(self) -> list[SampleLabel]:
        return self._read(only_picked=False)

    def _read(self, *, only_picked: bool) -> list[SampleLabel]:
        choice, since = self.choice, self.choice.since
        if choice.days and self.frames:
            since = min(frame.window_start for frame in self.frames)
        return sample_labels(
            self.store,
            self.frames,
            since,
            choice.until,
            version=choice.guideline_version,
            only_picked=only_picked,
        )

    def _chosen(self, label: SampleLabel) -> bool:
        version = self.choice.guideline_version
        return self.choice.source in (None, label.source) and (
            not version or version == label.guideline_version
        )

    def _is_within(self, label: SampleLabel) -> bool:
        return not self.within or ("app", label.app) in self.within or ("tenant", label.tenant) in self.within
