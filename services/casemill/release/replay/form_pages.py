"""The console's pages that spend: trying a prompt on one case, and starting a run."""

import secrets
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from casemill.lib.errors import NotFound
from casemill.lib.ids import content_hash
from casemill.platform.db.store import Store
from casemill.platform.engines import engine_id, offered
from casemill.platform.web.auth import Caller, Releaser
from casemill.platform.web.pages import link, page, see_other
from casemill.platform.web.wording import refusing
from casemill.release.replay import pages, progress, routes, trying
from casemill.release.replay.forms import RunForm, TryForm, editable_prompts
from casemill.release.replay.recording import steps
from casemill.release.replay.summary import summaries
from casemill.release.replay.tables.manifest import RunRow, find_run
from casemill.review.curation.public import resolve_set
from casemill.review.judges.public import all_judges
from casemill_contracts.api.replay import Manifest
from casemill_contracts.engine import Engine

router = APIRouter(include_in_schema=False)

_OF_TRAFFIC = {"samples": "All samples", "yesterday": "A random draw of yesterday's traffic"}
_SNAPSHOTS_OFFERED = 30
_TRIES_LISTED = 10


def _choices(caller: Caller) -> dict[str, Any]:
    judges = sorted({judge.name for judge in all_judges(caller.context.store)})
    return {"engines": offered(caller.context), "judges": judges, "opened": secrets.token_hex()}


def _tried(manifest: Manifest) -> Engine:
    assert isinstance(manifest.candidate, Engine)
    return manifest.candidate


def _as_typed(caller: Caller, manifest: Manifest) -> dict[str, str]:
    """The fields that would choose a try's engine, model, mode and judge again."""
    engine = _tried(manifest)
    typed = {
        "model": engine.model,
        "mode": "step" if manifest.mode == "step" else "",
        "judge": manifest.judge.title.partition("@")[0] if manifest.judge else "",
    }
    same = [each for each in caller.context.settings.replay.engines if each.base_url == engine.base_url]
    if entry := min(same, key=lambda each: each.model != engine.model, default=None):
        typed |= {"engine": engine_id(entry)} | ({"model": ""} if entry.model == engine.model else {})
    return typed


def _try_of(caller: Caller, run_id: str, case_id: str | None = None) -> RunRow:
    run = find_run(caller.context.store, run_id)
    if not run.case_id or case_id not in (None, run.case_id):
        raise NotFound("That run is not a try of this case.")
    return run


@router.get("/cases/{case_id}/try")
def try_page(request: Request, case_id: str, caller: Releaser, run: str = "") -> Response:
    context, values = caller.context, _choices(caller)
    case = trying.case_to_try(context.store, case_id)
    caller.audit("case.read", [case_id])
    recording, prompts = case.conversation, editable_prompts(case.conversation)
    has_models = any(each.model for each in values["engines"])
    typed, models = {"model": "" if has_models else case.slices.get("model", "")}, {}
    values["tried"] = None
    if run:
        row = _try_of(caller, run, case_id)
        engine = _tried(row.manifest)
        typed = _as_typed(caller, row.manifest)
        changed = {name: own.system_prompt for name, own in engine.agents.items()}
        changed[recording.agent] = changed.get(recording.agent) or engine.system_prompt
        prompts = {name: own if (own := changed.get(name)) is not None else prompts[name] for name in prompts}
        models = {name: own.model or "" for name, own in engine.agents.items()}
        values |= pages.case_values(caller, row, case_id) | {"tried": summaries(context, [row])[0]}
    return page(
        request,
        "replay/try.html",
        **values,
        subject=case,
        asked=recording.messages[: steps(recording)[0]],
        prompts=prompts,
        models=models,
        typed=typed,
        tries=summaries(context, progress.newest_runs(context.store, _TRIES_LISTED, case_id=case_id)),
    )


@router.post("/cases/{case_id}/try")
def try_form(case_id: str, form: Annotated[TryForm, Form()], caller: Releaser) -> Response:
    with refusing():
        wanted = form.wanted(caller.context, trying.case_to_try(caller.context.store, case_id).conversation)
    run = trying.try_case(case_id, wanted, caller, form.key)
    return see_other(link(pages.try_address(case_id), run=run.run_id))


def _sets(store: Store, wanted: str) -> dict[str, str]:
    """Names with their titles: aliases, the newest snapshots, and traffic."""
    aliases = store.query("SELECT DISTINCT alias FROM alias_moves ORDER BY alias")
    newest = store.query(
        "SELECT snapshot_id, cases, toDate(created_at) AS day FROM snapshots "
        f"ORDER BY created_at DESC LIMIT {_SNAPSHOTS_OFFERED}"
    )
    found = {row["alias"]: row["alias"] for row in aliases}
    found |= {row["snapshot_id"]: "{snapshot_id}, {cases:,} cases, {day}".format(**row) for row in newest}
    found |= _OF_TRAFFIC
    if wanted and wanted not in found:
        if wanted != "traffic":
            resolve_set(store, wanted)
        found = {wanted: wanted} | found
    return found


def _run_page(request: Request, caller: Caller, typed: dict[str, Any], **plan: Any) -> Response:
    sets = _sets(caller.context.store, typed["set"])
    refusal, agents = getattr(request.state, "refusal", None), typed.get("agents", [])
    # A refused form needs as many rows as it was sent with.
    sent = sum(name == "agent" for name, _ in refusal.sent) if refusal else 0
    values: dict[str, Any] = {
        "plan": None,
        "sets": sets,
        "typed": typed,
        "agents": agents + [("", "", "")] * max(1, sent - len(agents)),
        "refused": bool(refusal),
    }
    return page(request, "replay/new_run.html", **_choices(caller) | values | plan)


@router.get("/runs/new")
def new_run_page(request: Request, caller: Releaser, set: str = "", like: str = "") -> Response:
    """`like` is a try whose change is now to be put to a whole set."""
    typed: dict[str, Any] = {"set": set}
    if like:
        run = _try_of(caller, like)
        routes.note_reading(caller, run, like)
        engine = _tried(run.manifest)
        typed |= _as_typed(caller, run.manifest) | {"system_prompt": engine.system_prompt or ""}
        typed["agents"] = [(name, own.system_prompt, own.model) for name, own in engine.agents.items()]
    return _run_page(request, caller, typed)


@router.post("/runs/new")
def run_form(request: Request, form: Annotated[RunForm, Form()], caller: Releaser) -> Response:
    """Nothing starts but what a plan has shown. If the form or the set has changed since, the new plan is."""
    with refusing():
        wanted = form.wanted(caller.context)
    plan = routes.plan_run(wanted, caller)
    planned = content_hash([wanted, plan.snapshot_id or plan.mode])
    if form.action == "start" and form.planned == planned:
        return see_other(f"/runs/{routes.create_run(wanted, caller, form.key).run_id}")
    shown = {"plan": plan, "planned": planned, "wanted": wanted, "changed": form.action == "start"}
    return _run_page(request, caller, form.model_dump(exclude_none=True) | {"agents": form.agents}, **shown)
