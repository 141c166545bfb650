"""The console's pages for releases."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from markupsafe import Markup

from casemill.platform.web.auth import Releaser, Viewer
from casemill.platform.web.charts import IntervalRow, interval_plot
from casemill.platform.web.pages import page, see_other
from casemill.platform.web.paging import paged
from casemill.platform.web.scope import InView, scoped
from casemill.release.rollout import showing
from casemill.release.rollout.canary import compare
from casemill.release.rollout.ledger import Ledger, find
from casemill.release.rollout.lifecycle import STATES
from casemill.release.rollout.tables import all_releases
from casemill_contracts.api.rollout import CanaryComparison, NewMove, ReleaseChange

router = APIRouter(include_in_schema=False)

_TONES = {
    "production": "good",
    "canary": "warn",
    "staged": "info",
    "better": "good",
    "worse": "bad",
    "differs": "info",
}


@router.get("/releases")
@scoped(time=False)
def releases_page(request: Request, caller: Viewer, view: InView) -> Response:
    listed = showing.listed(caller)
    releases = paged(
        request, [each for each in listed if not (view.app and each.app) or each.app == view.app]
    )
    return page(request, "rollout/releases.html", releases=releases, tones=_TONES)


@router.get("/releases/{name}")
def release_page(request: Request, name: str, caller: Viewer) -> Response:
    releases, now = all_releases(caller.context.store), caller.context.now()
    release = find(releases, name)
    canary = compare(caller.context.store, releases, release, now)
    return page(
        request,
        "rollout/release.html",
        release=showing.shown(caller, releases, release),
        canary=canary,
        plot=_plot(canary) if canary else None,
        onward=STATES[STATES.index(release.last.state) :],
        tones=_TONES,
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
    caller.context.shared(Ledger).move(caller, name, **dict(move))
    return see_other(f"/releases/{name}")


@router.post("/releases/{name}/rollback")
def rollback_form(name: str, why: Annotated[ReleaseChange, Form()], caller: Releaser) -> Response:
    caller.context.shared(Ledger).rollback(caller, name, why.reason, why.revision)
    return see_other(f"/releases/{name}")
