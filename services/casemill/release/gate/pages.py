"""The console's pages for reports, and the same report as a file that stands alone."""

from functools import partial
from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from markupsafe import Markup

from casemill.lib.formatting.counts import counted
from casemill.platform.web.auth import Caller, Releaser, Viewer
from casemill.platform.web.naming import naming
from casemill.platform.web.pages import page, see_other
from casemill.platform.web.paging import paged
from casemill.release.gate import formatting, issuing, report_tables
from casemill.release.gate import tables as reports
from casemill.release.gate.differences import side_by_side
from casemill.release.gate.view import ShownReport, listed, view

router = APIRouter(include_in_schema=False)

_CASES_ON_A_PAGE = 25
_CASES_IN_A_FILE = 200
_STYLES = (
    "platform/web/static/console.css",
    "platform/web/static/charts.css",
    "release/gate/static/report.css",
)


@router.get("/reports")
def reports_page(request: Request, caller: Viewer, run_id: str | None = None) -> Response:
    rows = paged(request, partial(listed, caller.context.store, run_id))
    if run_id and len(rows) == 1 and not rows.previous:
        return see_other(f"/reports/{rows[0].report_id}")
    return page(
        request, "gate/reports.html", rows=rows, run_id=run_id, tables=report_tables, wording=formatting
    )


@router.get("/reports/{name}")
def report_page(
    request: Request, name: str, caller: Viewer, skip: Annotated[int, Query(ge=0, le=10**9)] = 0
) -> Response:
    shown = view(caller.context.store, name)
    related = [
        row
        for run_id in filter(None, (shown.row.run_id, shown.report.source.regrade_of))
        for row in reports.newest_reports(caller.context.store, run_id)
        if row.report_id != shown.row.report_id
    ]
    values = _values(caller, shown, _CASES_ON_A_PAGE, skip)
    return page(request, "gate/report.html", **values, related=related, skip=skip, step=_CASES_ON_A_PAGE)


@router.post("/reports/{name}/sign-off")
def sign_off_form(name: str, caller: Releaser) -> Response:
    return see_other(f"/reports/{issuing.sign_off(caller, name)}")


def standalone(request: Request, caller: Caller, shown: ShownReport) -> str:
    style = Markup("".join((files("casemill") / path).read_text("utf-8") for path in _STYLES))
    template = request.app.state.templates.get_template("gate/standalone.html")
    with naming(caller.context):
        return str(template.render(**_values(caller, shown, _CASES_IN_A_FILE), style=style))


def _values(caller: Caller, shown: ShownReport, limit: int, skip: int = 0) -> dict[str, Any]:
    cases, more = side_by_side(caller, shown, limit, skip)
    return {
        "view": shown,
        "cases": cases,
        "more": more,
        "tables": report_tables,
        "wording": formatting,
        "counted": counted,
    }
