"""The quality estimate for the slices of any selection."""

from typing import NamedTuple

from casemill.platform.stage import Context
from casemill.review.compare.sums import SlicedRequests
from casemill.review.quality.public import SliceEstimate, quality_of_groups
from casemill_contracts.api.summary import SliceMeasure
from casemill_contracts.conditions import OF_LABELS
from casemill_contracts.dimensions import DIMENSIONS

_OF_MEMBERS = {"", *DIMENSIONS}
"""The fields that a frame's members copy, so that they need no join."""


class PassRate(NamedTuple):
    measure: SliceMeasure
    note: str


def pass_rates(context: Context, sliced: SlicedRequests) -> list[PassRate]:
    query = sliced.query
    fields = {each.field for each in query.conditions()}
    if fields & set(OF_LABELS):
        return [
            PassRate(SliceMeasure(), "The filter selects by label, so a pass rate would mean nothing.")
        ] * len(sliced.slices)
    # Frames span tenants, so they are read whole, and the groups hold only the caller's own requests.
    condition = sliced.condition + " AND tenant IN {own:Array(String)}" * bool(context.tenants)
    places = sliced.places
    copied = not query.search and fields <= _OF_MEMBERS
    if copied and sliced.split.field in _OF_MEMBERS:
        members = f"SELECT *, {places} AS groups FROM frame_members WHERE {condition}"
    elif copied and query.by == "model":  # members lack only the other models, which few requests have
        members = f"""
            SELECT *, {places} AS groups FROM (SELECT * FROM frame_members WHERE {condition}) AS m
            LEFT ANY JOIN (
                SELECT cityHash64(trace_key) AS key, other_models FROM requests WHERE {condition} AND {sliced.shared}
            ) AS r ON r.key = cityHash64(m.trace_key)
        """
    else:
        members = f"""
            SELECT m.*, groups FROM frame_members AS m
            JOIN (SELECT cityHash64(trace_key) AS key, {places} AS groups FROM requests WHERE {condition}) AS r
            ON r.key = cityHash64(m.trace_key)
        """
    parameters = sliced.arguments | {"own": list(context.stored_tenants)}
    found = quality_of_groups(context.store.unfiltered, members, parameters, query.since, query.until)
    return [_explained(found.get(place), each.requests) for place, each in enumerate(sliced.slices, 1)]


def _explained(found: SliceEstimate | None, requests: int) -> PassRate:
    if found is None or not (labels := found.sources.total()):
        waiting = found is not None and found.ahead
        why = (
            "Its labels are ahead of the queue, and do not count"
            if waiting
            else "No random sample of these has a label"
        )
        return PassRate(SliceMeasure(), f"{why} yet.")
    rate, note = found.rate, ""
    if rate.value is None and found.gaps:
        note = "Too many of its samples were skipped in labeling."
    elif rate.value is None:
        note = "Most of these requests are of a kind, such as unrated, that has no label here yet."
    elif found.covered < requests:
        note = f"It covers the {found.covered:,} of {requests:,} requests from periods that have labels."
    return PassRate(SliceMeasure(value=rate.value, low=rate.low, high=rate.high, count=labels), note)
