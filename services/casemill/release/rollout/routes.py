"""The API for the record of releases."""

from datetime import datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from casemill.lib.errors import Conflict
from casemill.platform.settings.section import Duration
from casemill.platform.web.auth import Caller, Releaser, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.release.rollout.canary import CanaryComparison, compare
from casemill.release.rollout.ledger import Ledger, find
from casemill.release.rollout.tables import Release, State, all_releases

router = APIRouter(prefix="/v1", tags=["releases"])

Label = Annotated[str, Field(max_length=200)]
Expiry = Annotated[Duration, Field(ge=timedelta(minutes=1), le=timedelta(days=90))]


class Reasoned(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, use_attribute_docstrings=True)

    reason: str = Field(min_length=1, max_length=2000)


class NewRelease(Reasoned):
    name: str = Field(pattern=r"^\w[\w.+-]{0,99}$")
    report: Label
    """A report's hash or id."""
    app: Label = ""
    model: Label = ""
    """As live traffic names it. With neither this nor a prompt version, the model that the report tested."""
    prompt_version: Label = ""


class NewMove(Reasoned):
    state: State
    report: Label | None = None
    """By default, the report that the release cited last."""
    override: Annotated[Expiry | None, BeforeValidator(lambda given: given or None)] = None
    """How long to set objections aside, such as `3d`."""


class Traffic(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    model: Label | None = None
    prompt_version: Label | None = None


def _summary(release: Release, now: datetime) -> dict[str, Any]:
    standing = release.last.model_dump(include={"state", "report_hash", "by", "at", "override_until"})
    return release.model_dump() | standing | {"override_expired": release.override_expired(now)}


def _shown(caller: Caller, name: str) -> dict[str, Any]:
    return _summary(find(all_releases(caller.context.store), name), caller.context.now())


@router.get("/releases")
def list_releases(caller: Viewer) -> JsonLines:
    """Releases with their moves, the one that moved last first."""
    return JsonLines(
        _summary(each, caller.context.now()) for each in all_releases(caller.context.store).values()
    )


@router.post("/releases")
def add_release(new: NewRelease, caller: Releaser) -> dict[str, Any]:
    """Record the configuration that a report tested as a candidate."""
    caller.context.shared(Ledger).add(caller, **dict(new))
    return _shown(caller, new.name)


@router.get("/releases/{name}")
def get_release(name: str, caller: Viewer) -> dict[str, Any]:
    """A release with its moves."""
    return _shown(caller, name)


@router.post("/releases/{name}/moves")
def move_release(name: str, move: NewMove, caller: Releaser) -> dict[str, Any]:
    """Move a release on. Without a sound PASS or an override, the reply is 409 and names the objections."""
    caller.context.shared(Ledger).move(caller, name, **dict(move))
    return _shown(caller, name)


@router.post("/releases/{name}/traffic")
def name_traffic(name: str, traffic: Traffic, caller: Releaser) -> dict[str, Any]:
    """Correct how a release's live requests are recognised. A field that is left out stays."""
    caller.context.shared(Ledger).recognise(caller, name, traffic.model_dump(exclude_none=True))
    return _shown(caller, name)


@router.post("/releases/{name}/rollback")
def roll_back(name: str, why: Reasoned, caller: Releaser) -> dict[str, Any]:
    """Retire a release, and restore the one that it replaced in production."""
    caller.context.shared(Ledger).rollback(caller, name, why.reason)
    return _shown(caller, name)


@router.get("/releases/{name}/canary")
def get_canary(name: str, caller: Viewer) -> CanaryComparison:
    """Its live traffic as a canary beside production's, by session, and what its report predicted."""
    releases = all_releases(caller.context.store)
    comparison = compare(caller.context.store, releases, find(releases, name), caller.context.now())
    if comparison is None:
        raise Conflict(f"{name} has not been a canary. `casemill release move {name} canary` records that.")
    return comparison
