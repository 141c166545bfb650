"""Why there is no estimate. Every cause that holds is named, since fixing one would only show the next."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from casemill.lib.stats.stratified import FEW_GAPS
from casemill.review.labeling.public import labelled_period
from casemill.review.quality.evidence import Evidence, overlapping
from casemill.review.sampling.public import FrameRow
from casemill.traffic.assembly.public import count_requests
from casemill_contracts.api.label_files import OutOfOrder
from casemill_contracts.api.quality import Cause, Reason, SliceQuality, other_versions_text, picked_text

Said = Iterator[tuple[Cause, str]]

_EXCLUSIONS = {"no_text": "came without their text", "text_expired": "were too old to still have their text"}
_LACKING = {
    "code": "No label is a failure, so there are no codes to count.",
    "topic": "None of these requests has a topic yet; `casemill topics` lists those that were found.",
    "tool": "None of these requests called a tool.",
}


def why_no_estimate(evidence: Evidence, row: SliceQuality, sealed: Sequence[FrameRow]) -> tuple[Reason, ...]:
    """`row` is that of all the evidence, and `sealed` are the frames of any time."""
    if row.estimate is not None:
        return ()
    said: dict[Cause, str] = {}
    for cause, text in (*(() if row.requests else _no_draws(evidence, sealed)), *_labels(evidence, row)):
        said.setdefault(cause, text)
    return tuple(Reason(cause=cause, text=text) for cause, text in said.items())


def why_no_rows(dimension: str) -> Reason:
    text = _LACKING.get(dimension, f"None of these requests names its {dimension.replace('_', ' ')}.")
    return Reason(cause="no_values", text=text)


def why_not_sliced() -> Reason:
    text = "Your access is limited to some tenants, so you get the pass rate by tenant and by code only."
    return Reason(cause="no_values", text=text)


def _no_draws(evidence: Evidence, sealed: Sequence[FrameRow]) -> Said:
    choice, drawn = evidence.choice, [frame for frame in sealed if frame.drawn]
    excluded = sum((Counter(f.excluded) for f in overlapping(sealed, choice.since, choice.until)), Counter())
    if not count_requests(evidence.context.store):
        yield (
            "no_traffic",
            "No request has arrived yet. Send traces, or import some with `casemill run FILE`.",
        )
    elif evidence.context.tenants or evidence.frames:
        whose = "your tenants" if evidence.context.tenants else "this application"
        yield "no_frame", f"No request of {whose} could be sampled in this time range."
    elif excluded:
        causes = " and ".join(f"{count:,} {_EXCLUSIONS.get(why, why)}" for why, count in excluded.items())
        yield "no_text", f"No request could be drawn: {causes}. Turn on content capture in the application."
    elif drawn:
        first, last = min(f.window_start for f in drawn), max(f.window_start for f in drawn)
        days = _days(f"{first:%Y-%m-%d}", f"{last:%Y-%m-%d}")
        yield "outside_period", f"No samples were drawn in this time range. Those that exist are from {days}."
    else:
        yield (
            "no_frame",
            "Requests have arrived, but none has been drawn at random yet. That happens within minutes; "
            "`casemill samples now` draws them at once.",
        )


def _labels(evidence: Evidence, row: SliceQuality) -> Said:
    if not row.labels:
        yield from _none_counts(evidence, row)
    if row.picked:
        none = "No label counts yet. " * (not row.labels)
        codes = " Their failure codes are still counted; see `casemill failures`." * bool(evidence.codes)
        yield "picked", none + picked_text(row.picked) + codes
    if row.other_versions and evidence.labels:
        yield "other_version", other_versions_text(row.other_versions, row.version_gaps)
    many_gaps = row.gaps > FEW_GAPS * (row.gaps + row.labels)
    if gaps := row.gaps - row.version_gaps:
        too_many = " That is too many for an estimate; label them to get one." * many_gaps
        yield "gaps", OutOfOrder(gaps=gaps, ahead=0).advice + too_many
    if row.ahead:
        yield "ahead", OutOfOrder(gaps=0, ahead=row.ahead).advice
    if row.labels and not many_gaps:
        yield (
            "few_labels",
            "Too much of the traffic is of a kind that has no label yet, so there is only an interval. "
            "More labels from the queue will give a rate.",
        )


def _none_counts(evidence: Evidence, row: SliceQuality) -> Said:
    source, version, labels = evidence.choice.source, evidence.choice.guideline_version, evidence.all_labels
    if sources := [label.source for label in labels if source not in (None, label.source)]:
        yield "other_source", f"Only {source} labels are counted, which leaves out {_tally(sources, 'from')}."
    versions = [each.guideline_version for each in labels if version and version != each.guideline_version]
    if versions and not (row.other_versions and evidence.labels):
        left_out = _tally(versions, "under version")
        yield (
            "other_version",
            f"Only labels under the guideline version “{version}” are counted, which leaves out {left_out}.",
        )
    if labels:
        return
    if evidence.within and not evidence.context.tenants:
        yield "no_label", "No sample of this application has a label in this time range."
    elif span := labelled_period(evidence.context.store):
        days = _days(f"{span.first:%Y-%m-%d}", f"{span.last:%Y-%m-%d}")
        yield (
            "outside_period",
            f"No sample in this time range has a label. The {span.labels:,} with one are from {days}.",
        )
    elif row.requests:
        yield (
            "no_label",
            "No sample has a label yet. Label some in the console, or with `casemill labels import FILE`.",
        )


def _tally(values: Iterable[str], word: str) -> str:
    return " and ".join(f"{count:,} {word} {value}" for value, count in Counter(values).most_common(5))


def _days(first: str, last: str) -> str:
    return first if first == last else f"{first} to {last}"
