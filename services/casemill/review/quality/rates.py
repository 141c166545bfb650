"""The weighted pass rate, overall and by slice, beside what raw feedback says."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from casemill.lib.stats.stratified import UNKNOWN
from casemill.platform.stage import Context
from casemill.review.judges.public import judged_in
from casemill.review.quality.estimate import OVERALL, SliceEstimate, estimate, window_of
from casemill.review.quality.evidence import EVERY, Evidence, in_period
from casemill.review.quality.reasons import why_no_estimate, why_no_rows, why_not_sliced
from casemill.review.quality.shares import CodeShares
from casemill.review.quality.topics import TopicSlices
from casemill.review.sampling.public import FrameRow, Slice, ratings, sealed_frames, slice_sizes
from casemill.traffic.assembly.public import topic_names
from casemill_contracts.api.failures import slice_name
from casemill_contracts.api.quality import EVERY_SLICING, QualityBy, QualityQuery, SliceQuality
from casemill_contracts.dimensions import DIMENSIONS

THIN_LABELS = 30
THIN_WIDTH = 0.25
_NOT_OF_FRAMES = ("topic", "code")


def quality(context: Context, query: QualityQuery) -> list[SliceQuality]:
    """The overall row, then each dimension's slices from the largest down, and windows in order of time.

    A token that is limited to tenants gets their slices of the whole estimate, and their codes.
    """
    sealed = sealed_frames(context.store.unfiltered)
    within = [("tenant", name) for name in context.stored_tenants]
    by = [each for each in dict.fromkeys(query.by) if each == "code" or not within]
    sliced = any(each in DIMENSIONS for each in by)
    evidence = Evidence(context, query, in_period(sealed, query), within=within, sliced=sliced)
    first, rows = pass_rates(evidence, sealed, by, query.slices, labels_only=query.labels_only)
    if "topic" in by:
        rows += _topic_rows(evidence, query)
    if "code" in by:
        rows += _code_rows(evidence, [first, *rows] if within else [first])
    lacking = [each for each in by if not any(row.dimension == each for row in rows)]
    if query.by != EVERY_SLICING and first.requests:
        said = (why_no_rows(each) for each in lacking if each != "code" or first.labels)
        barred = [why_not_sliced()] * bool(set(query.by) - {*by, "tenant"})
        first = first.model_copy(update={"reasons": (*first.reasons, *said, *barred)})
    order: list[str | None] = ["tenant", *by] if within else [*by]
    return [first, *sorted(rows, key=lambda row: order.index(row.dimension))]


def pass_rates(
    evidence: Evidence,
    sealed: Sequence[FrameRow],
    by: Sequence[QualityBy] = (),
    most: int = EVERY,
    *,
    labels_only: bool = False,
) -> tuple[SliceQuality, list[SliceQuality]]:
    """The first row, with all that there is to say about it, and those of the dimensions that frames count."""
    store, frames, within = evidence.store, evidence.frames, evidence.within
    dimensions = [within[0][0]] if within else [each for each in by if each not in _NOT_OF_FRAMES]
    nothing = estimate([], [])[OVERALL]
    rows = []
    if frames:
        sizes = (
            evidence.sizes if within else slice_sizes(store, frames, dimensions, most) if dimensions else ()
        )
        found = alone = estimate(frames, evidence.draws, sizes or ())
        if not labels_only and (judged := judged_in(store, frames, dimensions)).scores:
            found = estimate(frames, evidence.draws, sizes or (), judged)
        rated = ratings(store, frames, dimensions)
        for frame in frames:
            good, count = rated.get(("frame", frame.frame_id), (0, 0))
            for slice_ in (OVERALL, window_of(frame)):
                before = rated.get(slice_, (0, 0))
                rated[slice_] = (before[0] + good, before[1] + count)
        order = [] if within else [OVERALL]
        for dimension in dimensions:
            slices = [slice_ for slice_ in found if slice_[0] == dimension]
            order += sorted(slices) if dimension == "window" else slices
        rows = [_row(each, found[each], alone[each], *rated.get(each, (0, 0))) for each in order]
    first, *rows = rows or [_row(OVERALL, nothing, nothing, 0, 0)]
    others, gaps = evidence.left_out_by_version()
    first = first.model_copy(
        update={"picked": evidence.picked(), "other_versions": others, "version_gaps": min(gaps, first.gaps)}
    )
    return first.model_copy(update={"reasons": why_no_estimate(evidence, first, sealed)}), rows


def _topic_rows(evidence: Evidence, query: QualityQuery) -> Iterator[SliceQuality]:
    if not (evidence.frames and (names := topic_names(evidence.context))):
        return
    topics = TopicSlices(evidence)
    with ThreadPoolExecutor(1) as beside:  # both read every request of the period
        rating = beside.submit(topics.ratings)
        found = alone = topics.estimates(evidence.frames, judge=not query.labels_only)
        if any(each.judged for each in found.values()):
            alone = topics.estimates(evidence.frames, judge=False)
    good, rated = rating.result()
    for topic in list(filter(None, found))[: query.slices]:
        row = _row(("topic", topic), found[topic], alone[topic], good[topic], rated[topic])
        yield row.model_copy(update={"name": names.get(topic)})


def _code_rows(evidence: Evidence, totals: Sequence[SliceQuality]) -> list[SliceQuality]:
    """`totals` is the row of all traffic, or those of the caller's tenants."""
    if not (failed := evidence.failures_by(lambda label: evidence.codes[label.sample_id])):
        return []
    shares = CodeShares(evidence.frames, evidence.draws, evidence.codes, evidence.sizes)
    whole = SliceEstimate(
        UNKNOWN,
        sum((Counter(row.sources) for row in totals), Counter()),
        requests=sum(row.requests for row in totals),
        covered=sum(row.covered for row in totals),
        judged=0,
        gaps=sum(row.gaps for row in totals),
        ahead=0,
    )
    rows = []
    for code, labels in failed.items():
        counts = evidence.count_by_status(labels)
        found = whole._replace(rate=shares.of(code), ahead=counts["ahead"])
        own = {"slice": slice_name("code", code), "failures": counts["counted"], "picked": counts["picked"]}
        rows.append(
            _row(("code", code), found, found, 0, 0).model_copy(update=own | {"feedback_coverage": None})
        )
    return sorted(rows, key=lambda row: (-(row.estimate or 0), -len(failed[row.value or ""]), row.slice))


def _row(slice_: Slice, found: SliceEstimate, alone: SliceEstimate, good: int, rated: int) -> SliceQuality:
    dimension, value = slice_
    labels, rate = found.sources.total(), found.rate
    return SliceQuality(
        slice=f"{dimension}={value}" if dimension else None,
        dimension=dimension or None,
        value=value or None,
        estimate=rate.value,
        low=rate.low,
        high=rate.high,
        labels=labels,
        sources=dict(found.sources.most_common()),
        judged=found.judged,
        gaps=found.gaps,
        ahead=found.ahead,
        labels_low=alone.rate.low,
        labels_high=alone.rate.high,
        thin=labels < THIN_LABELS or rate.high - rate.low > THIN_WIDTH,
        requests=found.requests,
        covered=found.covered,
        feedback_rate=good / rated if rated else None,
        feedback_count=rated,
        feedback_coverage=rated / found.requests if found.requests else None,
    )
