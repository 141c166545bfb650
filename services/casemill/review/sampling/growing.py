"""Following traces that were drawn before all of their spans had come."""

from collections.abc import Collection
from datetime import datetime, timedelta

from casemill.platform.db.store import Store
from casemill.platform.db.times import MOMENT
from casemill.platform.stage import Context, Outcome
from casemill.review.sampling.draws import facts_of, to_deep_pass
from casemill.review.sampling.tables.draws import DrawRow, drawn_as
from casemill.traffic.assembly.public import RequestRow
from casemill_contracts.events.traffic import FragmentStored

_RECHECKED_FOR = timedelta(minutes=2)
"""Assembly tells us when a drawn trace grows, but misses a draw that is made while it works on the trace."""


def watched(store: Store, now: datetime) -> set[str]:
    """The traces to look at although no event names them."""
    sql = (
        "SELECT DISTINCT trace_key FROM draws "
        f"WHERE waiting OR (trace_version > 0 AND drawn_at > {{since:{MOMENT}}}) SETTINGS final = 0"
    )
    return {row["trace_key"] for row in store.query(sql, since=now - _RECHECKED_FOR)}


def follow(context: Context, trace_keys: Collection[str], at: datetime) -> Outcome:
    """Send on the draws whose trace has ended or grown. Their stratum and probability stay as drawn."""
    store, outcome = context.store, Outcome()
    requests = {row.trace_key: row for row in store.among(RequestRow, "trace_key", trace_keys)}
    for draw in store.among(DrawRow, "trace_key", requests):
        request = requests[draw.trace_key]
        waiting = draw.waiting and request.running(at, context.settings.grace)
        if (waiting, request.version) != (draw.waiting, draw.trace_version):
            draw = draw.model_copy(update=facts_of(request) | {"waiting": waiting})
            outcome.marks.append(draw)
            if not waiting:
                outcome.events.append(to_deep_pass(draw, refresh=True))
    return outcome


def missed_by_assembly(store: Store, trace_keys: Collection[str]) -> list[FragmentStored]:
    """Has those traces assembled again whose request does not name the sample that it was drawn as."""
    first = drawn_as(store, trace_keys)
    requests = store.among(RequestRow, "trace_key", first)
    return [FragmentStored(trace_key=r.trace_key) for r in requests if r.sample_id != first[r.trace_key]]
