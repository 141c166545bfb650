"""`casemill requests summary` and `casemill requests different`."""

from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import TABLE_ROWS, AsJson, connect, print_json, print_table, say, tell
from casemill.cli.options import App, Search, Session, Since, Until, User, Where
from casemill.cli.topics import with_names
from casemill.lib.formatting.counts import counted
from casemill.lib.formatting.measures import FORMATS, interval
from casemill.lib.formatting.money import dollars
from casemill.lib.formatting.shares import percent

if TYPE_CHECKING:
    from casemill_contracts.api.summary import SliceSummary


def summary(
    by: Annotated[
        str | None,
        typer.Option(metavar="DIMENSION", help="Such as model, tenant, agent, error or attributes.KEY."),
    ] = None,
    at: Annotated[str | None, typer.Option(help="Compare before and after this ISO time instead.")] = None,
    reference: Annotated[
        str | None,
        typer.Option(help="The value to compare the others with, if not the older version or the largest."),
    ] = None,
    app: App = None,
    since: Since = None,
    until: Until = None,
    where: Where = None,
    search: Search = None,
    session: Session = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Compare errors, latency, tokens, cost, feedback and pass rate, by a dimension or before and after a time."""
    from casemill_contracts.api.summary import MAX_SLICES, SummaryQuery

    with connect() as client:
        chosen = {
            "app": app,
            "since": since,
            "until": until,
            "search": search,
            "session": session,
            "user": user,
        }
        most = MAX_SLICES if as_json else TABLE_ROWS
        found = client.requests.summary(
            SummaryQuery(by=by, at=at, reference=reference, limit=most, where=where or (), **chosen)
        )
        names = with_names(client, (row.slice for row in found.slices))
    if as_json:
        print_json(found.slices)
    else:
        print_table(
            (_cells(row, names.get(row.slice, row.slice)) for row in found.slices),
            "There are no such requests.",
        )
        for row in found.slices:
            if clear := _clear_differences(row):
                say(
                    f"{row.slice} against {next(each.slice for each in found.slices if each.is_reference)}: {clear}"
                )
    if at and len(found.slices) == 1:
        side = found.slices[0].value
        tell(
            f"All of these requests came {side} that moment, so there is nothing to compare them with. "
            f"Choose another --at, or {'an earlier --since' if side == 'after' else 'a later --until'}."
        )
    if found.left_out:
        tell(f"Left out: {counted(found.left_out, 'smaller slice')}. Narrow the selection to see them.")


def _cells(row: "SliceSummary", name: str | None) -> dict[str, object]:
    shown = {
        name: FORMATS[name].show(each.value) for name, each in row.measures.items() if each.value is not None
    }
    rated = row.good_feedback + row.bad_feedback
    covers = f" for {row.priced_requests:,}" * (0 < row.priced_requests < row.requests)
    return {
        "slice": name or "all",
        "requests": f"{row.requests:,}",
        "errors": shown.get("error_rate"),
        "tool failures": shown.get("tool_failure_rate"),
        "p50": shown.get("p50_latency_ms"),
        "p95": shown.get("p95_latency_ms"),
        "tokens in": None if row.input_tokens is None else f"{row.input_tokens:,}",
        "tokens out": None if row.output_tokens is None else f"{row.output_tokens:,}",
        "cost": "unknown" if row.cost_usd is None else dollars(row.cost_usd) + covers,
        "good feedback": f"{row.good_feedback:,} of {rated:,}" if rated else None,
        "pass rate": shown.get("pass_rate"),
    }


def _clear_differences(row: "SliceSummary") -> str:
    return "; ".join(
        f"{FORMATS[name].title.lower()} {interval(FORMATS[name].change, gap.value, gap.low, gap.high)}"
        for name, each in row.measures.items()
        if (gap := each.difference) and gap.low * gap.high > 0
    )


def different(
    app: App = None,
    since: Since = None,
    until: Until = None,
    where: Where = None,
    search: Search = None,
    session: Session = None,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Show how the selected requests differ from the others of the same time range and application."""
    from casemill_contracts.api.assembly import Selection

    with connect() as client:
        found = client.requests.different(
            Selection(
                app=app,
                since=since,
                until=until,
                where=where or (),
                search=search,
                session=session,
                user=user,
            )
        )
        names = with_names(client, (each.condition for each in found.departures))
    others = "before them" if found.against == "before" else "others"
    tell(f"{counted(found.requests, 'request')} against {found.rest_requests:,} {others}.")
    if as_json:
        print_json(found.departures)
        return
    rows = (
        {
            "condition": names.get(each.condition, each.condition)
            + " (follows from the filter)" * each.follows,
            "these": f"{percent(each.share.value)} ({each.requests:,})",
            "the rest": f"{percent(each.rest_share.value)} ({each.rest_requests:,})",
            "difference": interval(FORMATS["error_rate"].change, *vars(each.difference).values()),
        }
        for each in found.departures
    )
    nothing = f"Nothing stands out beyond chance among {counted(found.tested, 'value')}."
    print_table(
        rows,
        nothing
        if found.rest_requests
        else "There are no other requests to compare with. Select fewer with --where.",
        most=100,
    )
