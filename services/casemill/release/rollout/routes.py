"""The API for the record of releases."""

from fastapi import APIRouter

from casemill.lib.errors import Conflict
from casemill.platform.web.auth import Caller, Releaser, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.release.rollout import showing
from casemill.release.rollout.canary import compare
from casemill.release.rollout.ledger import Ledger, find
from casemill.release.rollout.tables import all_releases
from casemill_contracts.api.rollout import (
    CanaryComparison,
    NewMove,
    NewRelease,
    ReleaseChange,
    ReleaseTraffic,
    ShownRelease,
)

router = APIRouter(prefix="/v1", tags=["releases"])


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
    caller.context.shared(Ledger).add(caller, **dict(new))
    return _shown(caller, new.name)


@router.get("/releases/{name}")
def get_release(name: str, caller: Viewer) -> ShownRelease:
    """A release with its moves."""
    return _shown(caller, name)


@router.post("/releases/{name}/moves")
def move_release(name: str, move: NewMove, caller: Releaser) -> ShownRelease:
    """Move a release on. Without a sound PASS or an override, the reply is 409 and names the objections."""
    caller.context.shared(Ledger).move(caller, name, **dict(move))
    return _shown(caller, name)


@router.post("/releases/{name}/traffic")
def name_traffic(name: str, traffic: ReleaseTraffic, caller: Releaser) -> ShownRelease:
    """Correct how a release's live requests are recognised. A field that is left out stays."""
    caller.context.shared(Ledger).recognise(caller, name, traffic.model_dump(exclude_none=True))
    return _shown(caller, name)


@router.post("/releases/{name}/rollback")
def roll_back(name: str, why: ReleaseChange, caller: Releaser) -> ShownRelease:
    """Retire a release, and restore the one that it replaced in production."""
    caller.context.shared(Ledger).rollback(caller, name, why.reason, why.revision)
    return _shown(caller, name)


@router.get("/releases/{name}/canary")
def get_canary(name: str, caller: Viewer) -> CanaryComparison:
    """Its live traffic as a canary beside production's, by session, and what its report predicted."""
    releases = all_releases(caller.context.store)
    comparison = compare(caller.context.store, releases, find(releases, name), caller.context.now())
    if comparison is None:
        raise Conflict(f"{name} has not been a canary. `casemill release move {name} canary` records that.")
    return comparison
