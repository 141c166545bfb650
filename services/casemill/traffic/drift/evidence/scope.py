"""Which requests an incident is about: those of its own import, at the times that they carry."""

from dataclasses import replace
from datetime import timedelta

from casemill.platform.db.times import EPOCH
from casemill.platform.stage import Context
from casemill.traffic.assembly.public import matching
from casemill.traffic.drift.evidence.filters import can_be_said, filter_of
from casemill.traffic.drift.evidence.query import AlertQuery
from casemill.traffic.drift.tables.series import ImportPlan
from casemill.traffic.drift.traffic import Traffic
from casemill_contracts.api.assembly import Selection
from casemill_contracts.api.drift import AlertEvidence, AlertFilter
from casemill_contracts.conditions import ARRIVAL, of_slice, parse_condition

_MOSTLY = 0.8


def exact_filter(context: Context, alert: AlertEvidence, traffic: Traffic) -> AlertFilter:
    found = filter_of(alert)
    if traffic.arrived:
        # Other files may cover the same dates.
        plans = context.store.among(ImportPlan, "series", [alert.series])
        after = min(
            [traffic.arrived[0], *(plan.previous_closed_at for plan in plans if plan.end > found.before)]
        )
        bounds = [(">", after)] * (after > EPOCH) + [("<=", traffic.arrived[1])]
        own = (str(parse_condition(f"{ARRIVAL}{test}{moment.isoformat()}")) for test, moment in bounds)
        return found.model_copy(update={"traffic": (*found.traffic, *own)})
    if traffic.clocks.wrong:
        behind = _clock_behind(context, found, replace(traffic, start=found.since, end=found.until))
        times = {name: max(getattr(found, name) - behind, EPOCH) for name in ("before", "since", "until")}
        # A clock that stands still has no range of time to offer.
        return found.model_copy(update=times if times["since"] > EPOCH else {"showing": None})
    return found


def _clock_behind(context: Context, found: AlertFilter, traffic: Traffic) -> timedelta:
    """Drift moves the requests of a wrong clock, and lists do not. This is the distance for most of them."""
    condition, parameters = matching(context, Selection(where=found.where))
    which = context.store.scalar(
        f"""SELECT {traffic.clocks.which} AS clock FROM requests WHERE {traffic.condition} AND {condition}
        GROUP BY clock ORDER BY count() DESC, clock LIMIT 1""",
        **traffic.parameters | parameters,
    )
    if which is None or which < 0:
        return timedelta()
    clock = traffic.clocks.wrong[which]
    return found.since - EPOCH if clock.stopped else timedelta(seconds=clock.behind_seconds)


def within_its_app(context: Context, found: AlertFilter) -> AlertFilter:
    """A new version that one application uses is compared with what that application had, and no other."""
    query = AlertQuery(context, found, found.since, found.until)
    apps = query.run(f"SELECT DISTINCT app FROM {query.rows()} LIMIT 2")
    if len(apps) != 1 or not can_be_said(app := f"app={apps[0]['app']}"):
        return found
    return found.model_copy(update={"traffic": (*found.traffic, of_slice(app))})


def true_overlaps(context: Context, alert: AlertEvidence, traffic: Traffic) -> tuple[str, ...]:
    """Those of the hourly path's overlaps within which most of the slice's move lies.

    That path sees one dimension at a time, so a tenant's move also shows in the language that it leans towards.
    """
    kept: tuple[str, ...] = ()
    whole = exact_filter(context, alert.model_copy(update={"overlaps": ()}), traffic)
    if not (alert.overlaps and whole.showing):
        return alert.overlaps if whole.showing is None else kept
    needed = _MOSTLY * _excess(context, whole)
    for overlap in alert.overlaps:
        narrower = exact_filter(context, alert.model_copy(update={"overlaps": (*kept, overlap)}), traffic)
        if narrower.showing and _excess(context, narrower) >= needed:
            kept += (overlap,)
    return kept


def _excess(context: Context, found: AlertFilter) -> float:
    """How many more requests show the move than would have before."""
    query = AlertQuery(context, found, found.before, found.until)
    (row,) = query.run(f"SELECT {query.tallies} FROM {query.rows()}")
    return float(row["hits"] - row["after"] * row["earlier_hits"] / max(row["before"], 1))
