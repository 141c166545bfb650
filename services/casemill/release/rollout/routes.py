"""The API for the record of releases."""

from typing import Annotated

from fastapi import APIRouter, Query

from casemill.lib.errors import Conflict
from casemill.platform.web.auth import Caller, Releaser, Viewer, Webhook
from casemill.platform.web.responses import JsonLines
from casemill.release.rollout import advice, showing
from casemill.release.rollout.log import ReleaseLog, find
from casemill.release.rollout.predictions import track_record
from casemill.release.rollout.tables import all_releases
from casemill_contracts.api.rollout import (
    CanaryAdvice,
    CanaryComparison,
    CanaryVerdict,
    NewMove,
    NewRelease,
    ReleaseChange,
    ReleaseTraffic,
    ShownRelease,
    TrackRecord,
)
from casemill_contracts.policy import TrafficShare

router = APIRouter(prefix="/v1", tags=["releases"])

ExpectedShare = Annotated[
    TrafficShare | None, Query(description="The share of sessions that the canary should be getting.")
]


def _shown(caller: Caller, name: str) -> ShownRelease:
    releases = all_releases(caller.context.store)
    return showing.shown(caller, releases, find(releases, name))


@router.get("/releases")
def list_releases(caller: Viewer) -> JsonLines[ShownRelease]:
    """Releases with their moves, the one that moved last first."""
    return JsonLines[ShownRelease](list(showing.listed(caller)))


@router.post("/releases")
def add_release(new: NewRelease, caller: Releaser) -> ShownRelease:
    """Record the configuration that a report tested as a candidate."""
    caller.context.shared(ReleaseLog).add(caller, **dict(new))
    return _shown(caller, new.name)


@router.get("/releases/{name}")
def get_release(name: str, caller: Viewer) -> ShownRelease:
    """A release with its moves."""
    return _shown(caller, name)


@router.post("/releases/{name}/moves")
def move_release(name: str, move: NewMove, caller: Releaser) -> ShownRelease:
    """Move a release on. Objections, such as a report that is no sound PASS, give 409 unless overridden."""
    caller.context.shared(ReleaseLog).move(caller, name, **dict(move))
    return _shown(caller, name)


@router.post("/releases/{name}/traffic")
def name_traffic(name: str, traffic: ReleaseTraffic, caller: Releaser) -> ShownRelease:
    """Correct how a release's live requests are recognised. A field that is left out stays."""
    caller.context.shared(ReleaseLog).name_traffic(caller, name, traffic.model_dump(exclude_none=True))
    return _shown(caller, name)


@router.post("/releases/{name}/rollback")
def roll_back(name: str, why: ReleaseChange, caller: Releaser) -> ShownRelease:
    """Retire a release, and restore the one that it replaced in production."""
    caller.context.shared(ReleaseLog).rollback(caller, name, why.reason, why.revision)
    return _shown(caller, name)


@router.get("/releases/{name}/canary")
def get_canary(name: str, caller: Viewer, share: ExpectedShare = None) -> CanaryComparison:
    """Its live traffic as a canary beside production's, by session, with a verdict and its reason."""
    releases = all_releases(caller.context.store)
    return advice.with_objections(caller, releases, find(releases, name), share)


@router.get("/releases/{name}/verdict")
def get_verdict(name: str, caller: Viewer, share: ExpectedShare = None) -> CanaryAdvice:
    """What a rollout controller should do now, such as Argo Rollouts. It may ask as often as it likes."""
    releases = all_releases(caller.context.store)
    return advice.for_controller(caller, releases, find(releases, name), share)


@router.post("/releases/{name}/verdict/{wanted}")
def confirm_verdict(
    name: str, wanted: CanaryVerdict, caller: Webhook, share: ExpectedShare = None
) -> CanaryAdvice:
    """For webhooks that read only the status, such as Flagger's: 200 if this is the verdict, or else 409.

    It changes nothing, and reads no body. The token may be the password of Basic authentication.
    """
    found = get_verdict(name, caller, share)
    if found.verdict != wanted:
        raise Conflict(f"The verdict is {found.verdict}. {found.reason}")
    return found


@router.get("/release-predictions")
def get_predictions(caller: Viewer, app: str = "") -> TrackRecord:
    """How well offline reports predicted the latest canaries."""
    return track_record(caller.context.store, all_releases(caller.context.store), caller.context.now(), app)
