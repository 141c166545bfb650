"""Each slice's figures, with their intervals and their differences from a reference."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from casemill.lib.errors import BadInput
from casemill.lib.stats.clustered import Moments
from casemill.platform.web.auth import Caller
from casemill.review.compare.dimensions import BEFORE, selection_of
from casemill.review.compare.pass_rates import PassRate, pass_rates
from casemill.review.compare.sums import LEVELS, RequestSlice, SlicedRequests
from casemill.traffic.assembly.public import NewVersion, is_shown_fact, new_versions
from casemill_contracts.api.summary import MeasureName, SliceMeasure, SliceSummary, Summary, SummaryQuery
from casemill_contracts.dimensions import VERSIONS
from casemill_contracts.estimate import Estimate

Measures = dict[MeasureName, SliceMeasure]
_RATES: dict[MeasureName, str] = {
    "error_rate": "errors",
    "tool_failure_rate": "tools",
    "good_feedback_rate": "good",
}
"""The sums that each is made of."""


def summary(caller: Caller, query: SummaryQuery) -> Summary:
    sliced = in_slices(caller, query)
    # A page falls back on the largest slice, since it keeps its reference when its range changes.
    if sliced.slices and query.reference not in (None, *(each.value for each in sliced.slices)):
        raise BadInput("No request of this selection has the value that was named as the reference.")
    versions = new_versions(caller.context.store, query.app) if query.by in VERSIONS else []
    return summed_up(caller, sliced, versions)


def in_slices(caller: Caller, query: SummaryQuery) -> SlicedRequests:
    """With the slices to be shown, in their order."""
    sliced = SlicedRequests.of(caller, query)
    found, total = sliced.largest()
    if key := (query.by or "").partition(".")[2]:
        found = [each for each in found if not each.value or is_shown_fact(caller.context, key, each.value)]
    sliced.slices = sorted(found, key=lambda each: each.value != BEFORE if query.at else -each.requests)
    sliced.left_out = total - len(found)
    return sliced


def summed_up(caller: Caller, sliced: SlicedRequests, versions: Sequence[NewVersion]) -> Summary:
    found = sliced.slices
    if not found:
        return Summary(slices=[], left_out=sliced.left_out)
    with ThreadPoolExecutor() as pool:
        rated, passing = pool.submit(sliced.feedback), pool.submit(pass_rates, caller.context, sliced)
        sums = [own | more for own, more in zip(sliced.moments(), rated.result(), strict=True)]
    rates = passing.result()
    measures = list(map(_measures, found, sums, rates))
    reference = _reference(sliced, versions)
    compared = [
        own if at == reference else _against(own, measures[reference], sums[at], sums[reference])
        for at, own in enumerate(measures)
    ]
    rows = [
        _row(sliced, each, sums[at], rates[at], compared[at], at == reference)
        for at, each in enumerate(found)
    ]
    return Summary(slices=rows, left_out=sliced.left_out)


def _reference(sliced: SlicedRequests, versions: Sequence[NewVersion]) -> int:
    """The slice that was asked for, or the largest that the newest version followed, or the first."""
    query, values = sliced.query, [each.value for each in sliced.slices]
    older = (each.older for each in reversed(versions) if each.dimension == query.by and each.value in values)
    wanted = ((query.reference,), *older)
    return next((at for among in wanted for at, value in enumerate(values) if value in among), 0)


def _measure(value: float | None, count: float, known: Estimate | None) -> SliceMeasure:
    bounds = {"low": known.low, "high": known.high} if known else {}
    return SliceMeasure(value=value, count=round(count), **bounds)


def _measures(found: RequestSlice, sums: Mapping[str, Moments], passing: PassRate) -> Measures:
    def rate(name: MeasureName) -> SliceMeasure:
        own = sums[_RATES[name]]
        return _measure(own.ratio, own.x, own.rate(measured=True))

    def mean(name: str) -> SliceMeasure:
        return _measure(sums[name].ratio, sums[name].x, sums[name].mean())

    def latency(name: str) -> SliceMeasure:
        level, seen = LEVELS[name], found.latencies
        return _measure(seen.quantile(level), seen.size, seen.estimate(level, sums[name]))

    return {
        "error_rate": rate("error_rate"),
        "tool_failure_rate": rate("tool_failure_rate"),
        "p50_latency_ms": latency("p50"),
        "p95_latency_ms": latency("p95"),
        "mean_input_tokens": mean("input_tokens"),
        "mean_output_tokens": mean("output_tokens"),
        "mean_cost_usd": mean("cost_usd"),
        "good_feedback_rate": rate("good_feedback_rate"),
        "pass_rate": passing.measure,
    }


def _estimate(measure: SliceMeasure) -> Estimate | None:
    if measure.value is None or measure.low is None or measure.high is None:
        return None
    return Estimate(measure.value, measure.low, measure.high)


def _against(
    measures: Measures,
    reference: Measures,
    sums: Mapping[str, Moments],
    reference_sums: Mapping[str, Moments],
) -> Measures:
    compared = dict(measures)
    for name, measure in measures.items():
        if (own := _estimate(measure)) and (other := _estimate(reference[name])):
            of = _RATES.get(name)
            gap = sums[of].rate_less(reference_sums[of]) if of else own.minus(other)
            compared[name] = measure.model_copy(update={"difference": gap})
    return compared


def _row(
    sliced: SlicedRequests,
    found: RequestSlice,
    sums: Mapping[str, Moments],
    passing: PassRate,
    measures: Measures,
    is_reference: bool,
) -> SliceSummary:
    def total(name: str, digits: int | None = None) -> float | None:
        return round(sums[name].y, digits) if sums[name].x else None

    query = sliced.query
    dimension = "period" if query.at else query.by
    return SliceSummary(
        slice=dimension and f"{dimension}={found.value}",
        value=found.value,
        selection=selection_of(query, sliced.split.field, found.value),
        is_reference=is_reference,
        requests=found.requests,
        sessions=sums["errors"].groups,
        errors=sums["errors"].y,
        tool_failures=sums["tools"].y,
        input_tokens=total("input_tokens"),
        output_tokens=total("output_tokens"),
        cost_usd=total("cost_usd", 9),
        priced_requests=sums["cost_usd"].x,
        good_feedback=sums["good"].y,
        bad_feedback=sums["good"].x - sums["good"].y,
        pass_rate_note=passing.note,
        measures=measures,
        **{name: each.value for name, each in measures.items() if name in SliceSummary.model_fields},
    )
