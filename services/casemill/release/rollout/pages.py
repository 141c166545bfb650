"""The console's pages for releases."""

from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Form, Request, Response
from markupsafe import Markup

from casemill.lib.errors import Conflict, NotFound
from casemill.lib.formatting import changes
from casemill.platform.web.auth import Releaser, Viewer
from casemill.platform.web.charts import IntervalRow, interval_plot
from casemill.platform.web.pages import page, see_other
from casemill.platform.web.paging import paged
from casemill.platform.web.scope import InView, scoped
from casemill.release.gate.public import find_report, newest_reports, sign_offs
from casemill.release.rollout import advice, showing
from casemill.release.rollout.lifecycle import STATES
from casemill.release.rollout.log import ReleaseLog, find
from casemill.release.rollout.predictions import track_record
from casemill.release.rollout.tables import all_releases
from casemill_contracts.api.access import Role
from casemill_contracts.api.rollout import CanaryComparison, NewMove, NewRelease, ReleaseChange, ShortText

router = APIRouter(include_in_schema=False)

_TONES = {
    "production": "good",
    "canary": "warn",
    "staged": "info",
    "better": "good",
    "worse": "bad",
    "differs": "info",
    "continue": "info",
    "promote": "good",
    "roll_back": "bad",
    "within": "good",
    "exceeded": "bad",
}
_WORDS: dict[str, Any] = {"tones": _TONES, "words": changes}
_REPORTS_OFFERED = 30
_Named = Annotated[ShortText, Form()]


@router.get("/releases")
@scoped(time=False)
def releases_page(request: Request, caller: Viewer, view: InView, report: str = "") -> Response:
    """`report` is the one that the form for a new release starts with."""
    listed = showing.listed(caller)
    releases = paged(
        request, [each for each in listed if not (view.app and each.app) or each.app == view.app]
    )
    store = caller.context.store
    offered = newest_reports(store, limit=_REPORTS_OFFERED) if caller.may(Role.RELEASE) else []
    if report:
        chosen = find_report(store, report)
        offered = [chosen, *(each for each in offered if each.report_id != chosen.report_id)]
    signed = sign_offs(store)
    reports = [each for each in offered if not each.hidden(signed)]
    return page(
        request, "rollout/releases.html", releases=releases, reports=reports, named=bool(report), tones=_TONES
    )


@router.post("/releases")
def add_form(new: Annotated[NewRelease, Form()], caller: Releaser) -> Response:
    caller.context.shared(ReleaseLog).add(caller, **dict(new))
    return see_other(f"/releases/{quote(new.name)}")


@router.get("/release-predictions")
@scoped(time=False)
def predictions_page(request: Request, caller: Viewer, view: InView) -> Response:
    store = caller.context.store
    record = track_record(store, all_releases(store), caller.context.now(), view.app or "")
    return page(request, "rollout/predictions.html", record=record, **_WORDS)


@router.get("/releases/{name}")
def release_page(request: Request, name: str, caller: Viewer) -> Response:
    releases = all_releases(caller.context.store)
    release = find(releases, name)
    canary = None
    with suppress(Conflict, NotFound):  # a damaged report must not take the form for a rollback away
        canary = advice.with_objections(caller, releases, release) if release.canary_moves else None
    return page(
        request,
        "rollout/release.html",
        release=showing.shown(caller, releases, release),
        canary=canary,
        plot=_plot(canary) if canary else None,
        onward=STATES[STATES.index(release.last.state) :],
        **_WORDS,
    )


def _plot(canary: CanaryComparison) -> Markup | None:
    rows = [
        IntervalRow(
            line.title,
            line.difference.value,
            line.difference.low,
            line.difference.high,
            _TONES.get(line.reading, "neutral"),
        )
        for line in canary.lines
        if line.difference and line.unit == "share"
    ]
    label = "The canary's rates minus production's, in points"
    if not rows:
        return None
    return interval_plot(rows, label=label, show=lambda share: f"{share * 100:.3g}", marks=[(0, "")])


@router.post("/releases/{name}/moves")
def move_form(name: str, move: Annotated[NewMove, Form()], caller: Releaser) -> Response:
    caller.context.shared(ReleaseLog).move(caller, name, **dict(move))
    return see_other(f"/releases/{name}")


@router.post("/releases/{name}/traffic")
def traffic_form(
    name: str, caller: Releaser, model: _Named = "", prompt_version: _Named = "", revision: _Named = ""
) -> Response:
    traffic = {"model": model.strip(), "prompt_version": prompt_version.strip()}
    caller.context.shared(ReleaseLog).name_traffic(caller, name, traffic, revision or None)
    return see_other(f"/releases/{name}")


@router.post("/releases/{name}/rollback")
def rollback_form(name: str, why: Annotated[ReleaseChange, Form()], caller: Releaser) -> Response:
    caller.context.shared(ReleaseLog).rollback(caller, name, why.reason, why.revision)
    return see_other(f"/releases/{name}")
