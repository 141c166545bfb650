"""`casemill quality` and `casemill failures`."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, connect, print_json, print_table, say, tell
from casemill.cli.options import App, GuidelineVersion, Since, Until
from casemill.lib.formatting.shares import percent
from casemill_contracts.dimensions import DIMENSIONS

if TYPE_CHECKING:
    from casemill_contracts.api.failures import Failure, Failures, Period
    from casemill_contracts.api.quality import SliceQuality

commands = typer.Typer()

Days = Annotated[int | None, typer.Option(help="Only the most recent days of sampled traffic: this many.")]
Source = Annotated[str | None, typer.Option(help="Count only labels from human, model, rule or simulated.")]

_DRAWN_SO_FAR = "Requests count here once they have been sampled. `casemill samples now` samples the latest."
_BY = ", ".join(dict.fromkeys((*DIMENSIONS, "topic", "window")))


def _interval(row: "SliceQuality") -> str | None:
    return f"{percent(row.low)} to {percent(row.high)}" if row.labels else None


def _slice_cells(row: "SliceQuality") -> dict[str, object]:
    feedback = f"{percent(row.feedback_rate)} good, on {percent(row.feedback_coverage)}"
    return {
        "slice": f"{row.slice} ({row.name})" if row.name else row.slice or "all traffic",
        "pass rate": percent(row.estimate),
        "95% interval": _interval(row),
        "labels": [f"{count} {source}" for source, count in row.sources.items()],
        "requests": f"{row.requests:,}",
        "raw feedback": feedback if row.feedback_count else None,
        "note": ("thin" if row.thin else " ") if row.labels else "no labels",
    }


def _code_cells(row: "SliceQuality") -> dict[str, object]:
    return {
        "slice": row.slice,
        "share that fails": percent(row.estimate),
        "95% interval": _interval(row),
        "random labels": f"{row.failures:,} of {row.labels:,}",
        "not counted": _uncounted(row),
    }


def _uncounted(row: "SliceQuality | Failure") -> list[str]:
    return _counts({"picked": row.picked, "out of turn": row.ahead})


def _counts(counts: dict[str, int]) -> list[str]:
    return [f"{count:,} {what}" for what, count in counts.items() if count]


def _say_notes(overall: "SliceQuality", notes: Iterable[str], *, after_table: bool) -> None:
    said = list(notes)
    if overall.judged:
        alone = f"{percent(overall.labels_low)} to {percent(overall.labels_high)}"
        said.append(
            f"It includes a judge's scores of {overall.judged:,} requests. The labels alone give {alone}."
        )
    if others := [source for source in overall.sources if source != "human"]:
        said.append(f"It counts {' and '.join(others)} labels, which are not people's judgements.")
    if said:
        say("\n" * after_table + "\n\n".join(said))


@commands.command()
def quality(
    by: Annotated[
        list[str] | None,
        typer.Option(
            help=f"Break it down by {_BY}, or by code for the share that fails with each code. Repeatable."
        ),
    ] = None,
    days: Days = None,
    since: Since = None,
    until: Until = None,
    source: Source = None,
    guideline_version: GuidelineVersion = None,
    slices: Annotated[int, typer.Option(help="How many of each dimension's largest slices to show.")] = 50,
    labels_only: Annotated[bool, typer.Option("--labels-only", help="Leave out a judge's scores.")] = False,
    as_json: AsJson = False,
) -> None:
    """Estimate the pass rate of all traffic from its labels, overall and by slice, beside users' feedback."""
    from casemill_contracts.api.quality import EVERY_SLICING, QualityQuery

    with connect() as client:
        query = QualityQuery(
            days=days,
            since=since,
            until=until,
            by=by or EVERY_SLICING,
            slices=slices,
            source=source,
            guideline_version=guideline_version,
            labels_only=labels_only,
        )
        rows = list(client.quality.slices(query))
    for dimension, count in Counter(row.dimension for row in rows).items():
        if count == slices and dimension not in (None, "code", "window"):
            tell(f"At most {slices:,} slices by {dimension} are given; --slices gives more.")
    if as_json:
        print_json(rows)
        return
    overall, codes = rows[0], [row for row in rows if row.dimension == "code"]
    if overall.requests:
        print_table((_slice_cells(row) for row in rows if row.dimension != "code"), most=len(rows))
    if codes:
        if overall.requests:
            say()
        print_table(map(_code_cells, codes), most=len(codes))
    _say_notes(
        overall,
        [*overall.notes, *[_DRAWN_SO_FAR] * bool(overall.requests)],
        after_table=bool(overall.requests or codes),
    )


def _failure_cells(row: "Failure", estimated: bool) -> dict[str, object]:
    cases, run, trend = row.coverage, row.coverage.last_run, row.trend
    bounds = f"{row.failing_low:,} to {row.failing_high:,}"
    failing = f"{row.failing:,} ({bounds})" if row.failing is not None else bounds if estimated else None
    return {
        row.dimension: row.name,
        "failing requests": failing and failing + " *" * row.understated,
        "share": percent(row.estimate),
        "failed labels": _counts({"random": row.failures}) + _uncounted(row),
        "critical": row.critical,
        "trend": trend and f"{trend.direction}: {percent(trend.before)}, then {percent(trend.after)}",
        "cases": _counts({"accepted": cases.cases, "in review": cases.in_review}) or "none",
        "in snapshot": [cases.in_snapshot, *_counts({"held out": cases.held_out})],
        "last run": run and _counts({"passed": run.passed, "failed": run.failed, "not graded": run.ungraded}),
        "examples": [example.request_id for example in row.examples],
    }


def _sources_of(found: "Failures") -> Iterable[str]:
    def days(period: "Period") -> str:
        return f"{period.since:%Y-%m-%d %H:%M} to {period.until:%Y-%m-%d %H:%M}"

    overall, run = found.overall, found.last_run
    if overall.estimate is not None:
        yield (
            f"About {percent(1 - overall.estimate)} of {overall.covered:,} requests fail, going by "
            f"{overall.labels:,} random labels. The ranges are 95% intervals."
        )
    if any(row.understated for row in found.rows):
        yield "* Some labels were given under a guideline without this code; see --guideline-version."
    if found.before and found.after:
        yield f"The trend compares {days(found.before)} with {days(found.after)} UTC."
    if not found.snapshot_id:
        yield "There is no snapshot yet. `casemill snapshot create NAME` makes one of the accepted cases."
    else:
        last = run and f"The last run is {run.run_id}, of {run.candidate} on {run.snapshot_id[:13]}."
        yield f"The snapshot is {found.snapshot_id[:13]}. {last or 'It has not been replayed yet.'}"


@commands.command()
def failures(
    by: Annotated[list[str] | None, typer.Option(help="Group only by code, or only by topic.")] = None,
    app: App = None,
    days: Days = None,
    since: Since = None,
    until: Until = None,
    source: Source = None,
    guideline_version: GuidelineVersion = None,
    snapshot: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The snapshot to check for cases. By default, the one that was named last."
        ),
    ] = None,
    limit: Annotated[int, typer.Option(help="How many codes to show, and how many topics.")] = 50,
    examples: Annotated[
        int | None,
        typer.Option(help="How many example requests to show for each. By default 1, or 3 with --json."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what to fix first: failure codes and topics, ranked by their estimated failing requests."""
    from casemill_contracts.api.failures import FailureQuery

    with connect() as client:
        query = FailureQuery(
            by=by or ("code", "topic"),
            app=app,
            days=days,
            since=since,
            until=until,
            source=source,
            guideline_version=guideline_version,
            snapshot=snapshot,
            limit=limit,
            examples=(3 if as_json else 1) if examples is None else examples,
        )
        found = client.quality.failures(query)
    if as_json:
        print_json(found.rows)
        for note in found.notes if found.overall.reasons else ():
            tell(note)
    else:
        for dimension in dict.fromkeys(row.dimension for row in found.rows):
            rows = (row for row in found.rows if row.dimension == dimension)
            print_table((_failure_cells(row, bool(found.overall.labels)) for row in rows), most=limit)
            say()
        _say_notes(
            found.overall, [*found.notes, *(_sources_of(found) if found.rows else ())], after_table=False
        )
    for dimension, count in found.left_out.items():
        tell(f"The list of {dimension}s has {count:,} more; --limit shows them.")
