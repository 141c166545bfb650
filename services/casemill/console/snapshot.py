"""A snapshot's page: its cases, what changed from its parents, and the runs on it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from fastapi import APIRouter, Request, Response
from markupsafe import Markup

from casemill.platform.web.auth import Caller, Viewer
from casemill.platform.web.charts import HUES, Line, Point, time_lines
from casemill.platform.web.pages import page
from casemill.platform.web.paging import paged
from casemill.release.gate.public import ReportRow, latest_reports
from casemill.release.replay.public import RunRow, run_summaries, runs_on
from casemill.review.curation import public as curation

router = APIRouter(include_in_schema=False)

_ROWS = 20
_WHOLE = 0.95
"""The share of its cases that a run must have graded to be drawn."""


class Joined(NamedTuple):
    """What runs must share for their pass rates to lie on one line."""

    split: str
    mode: str
    cases: int


@router.get("/snapshots/{name}")
def snapshot_page(request: Request, name: str, caller: Viewer) -> Response:
    store = caller.context.store
    row = curation.find_snapshot(store, name)
    health = curation.health(caller, row)
    stale = paged(request, health.stale, "stale_page", size=_ROWS)
    members = paged(request, curation.members(store, row.snapshot_id), "cases_page", size=_ROWS)
    parents = [curation.find_snapshot(store, each) for each in row.manifest.parents]
    changed = [(parent, each) for parent in parents for each in curation.changes(store, parent, row)]
    changed.sort(key=lambda pair: pair[1].change == "added")  # the few others must not hide behind them
    changes = paged(request, changed, "changes_page", size=_ROWS)
    listed = [each.case_id for each in stale] + [each.case_id for each in members]
    return page(
        request,
        "console/snapshot.html",
        snapshot=curation.described(store, [row])[0],
        health=health,
        stale=stale,
        members=members,
        changes=changes,
        parents=[(e, Counter(each.change for parent, each in changed if parent is e)) for e in parents],
        openings=curation.case_openings(caller, [*listed, *(each.case_id for _, each in changes)]),
        moves=curation.moves_to(store, row.snapshot_id),
        **_runs(request, caller, row.snapshot_id),
    )


def _runs(request: Request, caller: Caller, snapshot_id: str) -> dict[str, Any]:
    runs = runs_on(caller.context.store, snapshot_id)
    reports = latest_reports(caller.context.store, (run.run_id for run in runs))
    rows = paged(request, runs, "runs_page", size=_ROWS)
    return {
        "run_rows": rows,
        "runs": run_summaries(caller.context, rows),
        "reports": reports,
        "chart": _chart([(run, reports[run.run_id]) for run in reversed(runs) if run.run_id in reports]),
    }


def _chart(judged: Sequence[tuple[RunRow, ReportRow]]) -> Markup | None:
    """A run of a part, one that stopped early or a regrade measured something else, and is only listed."""
    points: dict[Joined, list[Point]] = {}
    for run, row in judged:
        manifest, rate = run.manifest, row.report.candidate.raw
        graded = rate and rate.n >= _WHOLE * row.report.cases
        if rate and graded and not (manifest.source.not_taken or manifest.regrade_of):
            key = Joined(manifest.source.name.partition(":")[2], manifest.mode, manifest.cases)
            tone = {"PASS": "good", "FAIL": "bad"}.get(row.verdict, "warn")
            points.setdefault(key, []).append(Point(run.created_at, rate.rate, rate.low, rate.high, tone))
    if sum(map(len, points.values())) < 2:
        return None
    lines = [
        Line(
            f"{key.cases:,} {key.split} cases, {key.mode} mode".replace("  ", " "), own, f"hue{number % HUES}"
        )
        for number, (key, own) in enumerate(points.items())
    ]
    return time_lines(lines, label="The candidate's pass rate in each run", show="{:.0%}".format)
