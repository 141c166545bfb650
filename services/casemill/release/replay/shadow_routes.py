"""The API for shadows."""

from fastapi import APIRouter

from casemill.lib.errors import Conflict, NotFound
from casemill.lib.ids import derive_id
from casemill.platform.engines import permitted
from casemill.platform.stage import Outcome
from casemill.platform.web.auth import Releaser, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.release.replay import control, overrides
from casemill.release.replay.summary import shadow_summary
from casemill.release.replay.tables.manifest import find_run
from casemill.release.replay.tables.shadows import Shadow, latest_batches, shadows
from casemill.release.replay.tables.status import status_of
from casemill_contracts.api.replay import NewShadow, ShadowSummary

router = APIRouter(prefix="/v1/shadows", tags=["replay"])


@router.post("")
def start_shadow(wanted: NewShadow, caller: Releaser) -> ShadowSummary:
    """Mirror a share of the live traffic that arrives from now on."""
    context, now = caller.context, caller.context.now()
    if any(each.name == wanted.name and not each.stopped_at for each in shadows(context.store)):
        raise Conflict("A shadow of that name is on. Stop it first, or choose another name.")
    overrides.check_names_in_traffic(context.store, wanted.engine)
    fields = dict(wanted) | {"engine": permitted(caller, wanted.engine)}
    shadow = Shadow(
        **fields, shadow_id=derive_id("shd", wanted.name, now), created_by=caller.name, started_at=now
    )
    caller.audit("shadow.start", [shadow.shadow_id])
    context.pipeline.commit("replay.shadow", Outcome(rows=[shadow]))
    return shadow_summary(context, shadow)


@router.get("")
def list_shadows(caller: Viewer) -> JsonLines[ShadowSummary]:
    """Shadows, newest first, each with its agreement over its last 14 days."""
    return JsonLines[ShadowSummary](
        [shadow_summary(caller.context, shadow) for shadow in shadows(caller.context.store)]
    )


@router.post("/{name}/stop")
def stop_shadow(name: str, caller: Releaser) -> ShadowSummary:
    """Stop mirroring. The results stay."""
    context, store, now = caller.context, caller.context.store, caller.context.now()
    shadow = next((each for each in shadows(store) if each.name == name and not each.stopped_at), None)
    if shadow is None:
        raise NotFound("No shadow of that name is on. `casemill shadow list` shows them.")
    shadow = shadow.model_copy(update={"stopped_at": now})
    outcome = Outcome(rows=[shadow])
    for run_id in latest_batches(store, shadow.shadow_id, 1):
        if not (status := status_of(store, run_id)).ended:
            outcome.extend(control.cancel(find_run(store, run_id), status, caller.name, now))
    caller.audit("shadow.stop", [shadow.shadow_id])
    context.pipeline.commit("replay.shadow", outcome)
    return shadow_summary(context, shadow)
