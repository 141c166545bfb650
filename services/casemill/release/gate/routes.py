"""The API for CI jobs and release controllers."""

from typing import Annotated

from fastapi import APIRouter, Header, Request, Response

from casemill.lib.errors import Conflict
from casemill.lib.ids import content_hash
from casemill.platform.web.auth import Caller, Releaser, Viewer
from casemill.platform.web.naming import naming
from casemill.platform.web.responses import JsonLines
from casemill.release.gate import exports, issuing
from casemill.release.gate import tables as reports
from casemill.release.gate.case_tests import case_tests
from casemill.release.gate.pages import standalone
from casemill.release.gate.replayed import ReplayedRun
from casemill.release.gate.tables import AnsweredRequest
from casemill.release.gate.view import listed, view
from casemill_contracts.api.gate import ChangedCase, IssuedReport, ListedReport, NewReport
from casemill_contracts.policy import Policy
from casemill_contracts.results import MOST_RESULTS

router = APIRouter(prefix="/v1", tags=["gate"])


@router.post("/reports")
def create_report(
    wanted: NewReport, caller: Releaser, idempotency_key: Annotated[str | None, Header(max_length=255)] = None
) -> IssuedReport:
    """Judge a run or results. The reply is 200 for every verdict.

    A request that repeats an `Idempotency-Key` gets the first one's report, or 409 if it asks for
    something else. A run that has not ended is INCOMPLETE, and does not use up the key.
    """
    context = caller.context
    if not idempotency_key:
        return view(context.store, _judge(wanted, caller)[0]).issued()
    key_hash, request_hash = content_hash([caller.name, idempotency_key]), content_hash(wanted)
    with context.lock("report keys"):
        answered = context.store.first(AnsweredRequest, "key_hash = {key:String}", key=key_hash)
        if answered is None:
            report_id, final = _judge(wanted, caller)
            answered = AnsweredRequest(
                key_hash=key_hash, request_hash=request_hash, report_id=report_id, at=context.now()
            )
            context.store.insert([answered] if final else [])
    if answered.request_hash != request_hash:
        raise Conflict("This Idempotency-Key was used for another request. Send a new key.")
    return view(context.store, answered.report_id).issued()


def _judge(wanted: NewReport, caller: Caller) -> tuple[str, bool]:
    """The report's id, and whether its results were final."""
    context, run = caller.context, None
    if wanted.run_id:
        run = ReplayedRun(context.store, wanted.run_id)
        report_id, outcome = issuing.report_on_run(context, run, wanted.policy, caller.name)
    else:
        sides, policy = (wanted.baseline, wanted.candidate or ""), wanted.policy or Policy()
        report_id, outcome = issuing.report_on_results(
            context, wanted.results or [], *sides, policy, caller.name
        )
    caller.audit("report.judge", [report_id])
    context.pipeline.commit("gate", outcome)
    return report_id, run is None or run.status.ended


@router.get("/reports")
def list_reports(caller: Viewer, run_id: str | None = None) -> JsonLines[ListedReport]:
    """Reports, newest first."""
    return JsonLines[ListedReport](listed(caller.context.store, run_id))


@router.get("/reports/{name}")
def get_report(name: str, caller: Viewer) -> IssuedReport:
    """A report, by its id or hash, with what has happened to it since under `standing`."""
    return view(caller.context.store, name).issued()


@router.get("/reports/{name}/cases")
def list_cases(name: str, caller: Viewer) -> JsonLines[ChangedCase]:
    """The cases that either side failed or the candidate has no grade for, the worst first. No text."""
    store = caller.context.store
    cases = reports.changed_cases(store, reports.find_report(store, name).report_id, MOST_RESULTS)
    return JsonLines[ChangedCase](ChangedCase(**dict(case), kind=case.kind) for case in cases)


@router.get("/reports/{name}/report.html")
def get_html(request: Request, name: str, caller: Viewer) -> Response:
    """One page that needs no other file. It holds the cases' text if your role may read that."""
    shown = view(caller.context.store, name)
    return _download(standalone(request, caller, shown), f"{shown.row.report_id}.html", "text/html")


@router.get("/reports/{name}/report.md")
def get_markdown(name: str, caller: Viewer) -> Response:
    """The report as Markdown, for a pull request or a job summary."""
    shown = view(caller.context.store, name)
    with naming(caller.context):
        return _download(exports.markdown(shown), f"{shown.row.report_id}.md", "text/markdown")


@router.get("/reports/{name}/report.xml")
def get_junit(name: str, caller: Viewer) -> Response:
    """The report as JUnit XML, with a test for each rule and case. Failures are explained if you may read text."""
    shown = view(caller.context.store, name)
    return _download(
        exports.junit(shown, case_tests(caller, shown)), f"{shown.row.report_id}.xml", "application/xml"
    )


@router.post("/reports/{name}/sign-off")
def sign_report_off(name: str, caller: Releaser) -> IssuedReport:
    """Take responsibility for a report, and end its blindness. The first sign-off stands."""
    return view(caller.context.store, issuing.sign_off(caller, name)).issued()


def _download(content: str, filename: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return Response(content, media_type=media_type, headers=headers)
