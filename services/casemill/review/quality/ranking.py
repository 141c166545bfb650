"""Failure codes and topics, ranked by the failing requests that they stand for."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from casemill.lib.stats.stratified import UNKNOWN, Rate
from casemill.platform.stage import Context
from casemill.review.labeling.public import SampleLabel, codes_offered
from casemill.review.quality.estimate import SliceEstimate
from casemill.review.quality.evidence import Evidence, in_period
from casemill.review.quality.rates import pass_rates
from casemill.review.quality.reasons import why_no_rows
from casemill.review.quality.shares import CodeShares
from casemill.review.quality.topics import TopicSlices
from casemill.review.quality.trends import halves, period_before, span_of, trends
from casemill.review.sampling.public import FrameRow, sealed_frames
from casemill.traffic.assembly.public import topic_names
from casemill_contracts.api.failures import (
    Example,
    Failure,
    FailureBy,
    FailureQuery,
    Failures,
    Trend,
    slice_name,
)
from casemill_contracts.estimate import Estimate

_UNEVENLY_SORTED = 0.25
"""If the periods' shares of requests without a topic differ by more, every topic would seem to have moved."""


class _Part(NamedTuple):
    """Some of the evidence's frames."""

    evidence: Evidence
    frames: Sequence[FrameRow]

    def labels(self) -> list[SampleLabel]:
        """Those that count."""
        ids, counted = {frame.frame_id for frame in self.frames}, self.evidence.counted
        return [each for each in self.evidence.labels if each.frame_id in ids and each.sample_id in counted]


def ranked_failures(context: Context, query: FailureQuery, hidden: Collection[str]) -> Failures:
    """All rows, without their coverage or any text. The samples in `hidden` are no examples."""
    sealed = sealed_frames(context.store)
    within = [("app", query.app)] if query.app else []
    evidence = Evidence(context, query, in_period(sealed, query), within=within)
    if query.since or query.days:
        frames = period_before(sealed, evidence.frames, query)
        span = span_of(frames)
        choice = query.model_copy(update={"days": None, **dict(span or {})})
        before, after = (
            _Part(Evidence(context, choice, frames, within=within), frames),
            _Part(evidence, evidence.frames),
        )
    else:
        begun = {draw.frame_id for draw in evidence.worked}
        before, after = (_Part(evidence, frames) for frames in halves(evidence.frames, begun))
    overall, _ = pass_rates(evidence, sealed, labels_only=True)  # a judge gives no codes
    ranking = _Ranking(evidence, before, after, overall.covered, hidden, query.examples)
    rows = [
        *(ranking.codes() if "code" in query.by else ()),
        *(ranking.topics() if "topic" in query.by else ()),
    ]

    lacking = ["code"] if not evidence.codes else ["topic"] * (query.by == ("topic",) and not rows)
    reasons = (*overall.reasons, *map(why_no_rows, lacking if evidence.labels else ()))
    versions = [{label.guideline_version for label in labels} for labels in ranking.compared]
    return Failures(
        overall=overall.model_copy(update={"reasons": reasons}),
        rows=rows,
        before=span_of(before.frames) if all(versions) else None,
        after=span_of(after.frames) if all(versions) else None,
        guideline_changed=all(versions) and versions[0] != versions[1],
    )


class _Ranking:
    def __init__(
        self,
        evidence: Evidence,
        before: _Part,
        after: _Part,
        requests: int,
        hidden: Collection[str],
        examples: int,
    ) -> None:
        self._evidence, self._hidden, self._examples = evidence, hidden, examples
        self._requests = requests
        self._whole = _Part(evidence, evidence.frames)
        self.compared = [part.labels() if part.frames else [] for part in (before, after)]
        self._parts = (before, after) if all(self.compared) else ()
        self._failed = [label for labels in self.compared for label in labels if not label.passed]

    def codes(self) -> list[Failure]:
        evidence = self._evidence
        failed = evidence.failures_by(lambda label: evidence.codes[label.sample_id])
        failures = Counter(code for label in self._failed for code in label.codes or ("",))
        # A code that has died out has no label in the period, and is good news all the same.
        codes = failed.keys() | failures.keys()

        def shares(part: _Part) -> dict[str, Rate]:
            found = CodeShares(part.frames, part.evidence.draws, part.evidence.codes, part.evidence.sizes)
            return {code: found.of(code) for code in codes}

        offered = codes_offered(evidence.store)
        comparable = codes - _not_always_offered(codes, offered, [*self.compared[0], *self.compared[1]])
        understated = _not_always_offered(codes, offered, self._whole.labels())
        changes = {}
        if self._parts:
            before, after = map(shares, self._parts)
            changes = trends(before, {code: after[code] for code in comparable}, failures)
        rows = self._rows("code", {"": "No code"}, failed, shares(self._whole), changes)
        return [row.model_copy(update={"understated": row.value in understated}) for row in rows]

    def topics(self) -> list[Failure]:
        evidence = self._evidence
        if not (evidence.codes or self._failed) or not (names := topic_names(evidence.context)):
            return []
        topics = {part.evidence: TopicSlices(part.evidence) for part in (self._whole, *self._parts)}
        topic_of = topics[evidence].of_samples(
            [*evidence.codes, *(label.sample_id for label in self._failed)]
        )
        failed = evidence.failures_by(lambda label: [topic_of.get(label.sample_id, "")])

        def estimates(part: _Part) -> dict[str, SliceEstimate]:
            return topics[part.evidence].estimates(part.frames, judge=False)

        whole, changes = estimates(self._whole), {}
        periods = [whole if part == self._whole else estimates(part) for part in self._parts]
        if periods and abs(_without_topic(periods[0]) - _without_topic(periods[1])) <= _UNEVENLY_SORTED:
            before, after = map(_failing_shares, periods)
            absent: dict[str, Rate] = dict.fromkeys(before | after, Estimate(0.0, 0.0, 0.0))
            failures = Counter(topic_of.get(label.sample_id, "") for label in self._failed)
            changes = trends(absent | before, absent | after, failures)
        shares = _failing_shares(whole)
        # A topic whose own labels miss most of its requests has no pass rate, yet its failures have weights.
        if unrated := [topic for topic in failed if topic in shares and shares[topic].value is None]:
            as_codes = {sample: [topic_of.get(sample, "")] for sample in evidence.codes}
            weighted = CodeShares(evidence.frames, evidence.draws, as_codes, evidence.sizes)
            shares |= {topic: _within(shares[topic], weighted.of(topic).value) for topic in unrated}
        return self._rows("topic", names | {"": "No topic"}, failed, shares, changes)

    def _rows(
        self,
        dimension: FailureBy,
        names: Mapping[str, str],
        failed: Mapping[str, Sequence[SampleLabel]],
        shares: Mapping[str, Rate],
        changes: Mapping[str, Trend],
    ) -> list[Failure]:
        rows = []
        for kind in failed.keys() | {kind for kind, trend in changes.items() if trend.direction == "falling"}:
            labels, share = failed.get(kind, ()), shares.get(kind, UNKNOWN)
            counts = self._evidence.count_by_status(labels)
            rows.append(
                Failure(
                    slice=slice_name(dimension, kind),
                    dimension=dimension,
                    value=kind or None,
                    name=names.get(kind, kind),
                    estimate=share.value,
                    low=share.low,
                    high=share.high,
                    failing=None if share.value is None else round(share.value * self._requests),
                    failing_low=round(share.low * self._requests),
                    failing_high=round(share.high * self._requests),
                    failures=counts["counted"],
                    picked=counts["picked"],
                    ahead=counts["ahead"],
                    critical=sum(label.critical for label in labels),
                    trend=changes.get(kind),
                    examples=self._examples_of(labels),
                )
            )
        return sorted(
            rows, key=lambda r: (-(r.estimate or 0), -(r.failures + r.picked + r.ahead), -r.critical, r.slice)
        )

    def _examples_of(self, labels: Iterable[SampleLabel]) -> tuple[Example, ...]:
        shown = [label for label in labels if label.sample_id not in self._hidden]
        shown.sort(key=lambda label: (not label.critical, -label.started, label.sample_id))
        return tuple(
            Example(**{name: getattr(label, name) for name in Example.model_fields.keys() - {"opening"}})
            for label in shown[: self._examples]
        )


def _not_always_offered(
    codes: Iterable[str], offered: Mapping[str, Collection[str]], labels: Sequence[SampleLabel]
) -> set[str]:
    """The codes that the guideline of some of these labels lacked, and that nobody used under it."""
    versions = {label.guideline_version for label in labels} & offered.keys()
    used = {(label.guideline_version, code) for label in labels for code in label.codes}
    return {c for c in codes for v in versions if c and c not in offered[v] and (v, c) not in used}


def _failing_shares(topics: Mapping[str, SliceEstimate]) -> dict[str, Rate]:
    """From each topic's pass rate and known size to its failures' share of all requests."""
    total = sum(each.covered for each in topics.values())
    found: dict[str, Rate] = {}
    for topic, each in topics.items():
        if each.covered:
            part, rate = each.covered / total, each.rate
            value = None if rate.value is None else part * (1 - rate.value)
            found[topic] = Estimate(value, part * (1 - rate.high), part * (1 - rate.low))
    return found


def _within(bounds: Rate, value: float | None) -> Rate:
    return Estimate(value and min(max(value, bounds.low), bounds.high), bounds.low, bounds.high)


def _without_topic(topics: Mapping[str, SliceEstimate]) -> float:
    return topics[""].covered / (sum(each.covered for each in topics.values()) or 1) if "" in topics else 0
