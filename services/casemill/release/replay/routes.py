"""The API for runs."""

import secrets
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Query

from casemill.lib.errors import Conflict
from casemill.lib.graders.verdict import FOR_PEOPLE
from casemill.lib.ids import content_hash, derive_id
from casemill.platform.engines import permitted
from casemill.platform.stage import Context, Outcome
from casemill.platform.web.auth import Caller, Releaser, TextReader, Viewer
from casemill.platform.web.responses import JsonLines
from casemill.release.replay import blind, control, overrides, plan, sets
from casemill.release.replay.chosen import ChosenCases
from casemill.release.replay.progress import live_case_ids, newest_runs
from casemill.release.replay.regrade import regrade
from casemill.release.replay.summary import is_blind, summaries
from casemill.release.replay.tables.manifest import RunRow, cases_of, find_run
from casemill.release.replay.tables.results import results_of
from casemill.release.replay.tables.status import status_of
from casemill.review.curation.public import view_of
from casemill.traffic.assembly.public import stored_conditions
from casemill_contracts.api.replay import (
    Allowance,
    BlindManifest,
    BlindResult,
    Manifest,
    NewRun,
    QueuedOutputs,
    RunCaseIds,
    RunPlan,
    RunResult,
    RunSummary,
)
from casemill_contracts.engine import Engine

router = APIRouter(prefix="/v1/runs", tags=["replay"])


def _planned(wanted: NewRun, caller: Caller) -> tuple[Manifest, ChosenCases]:
    candidate = (
        permitted(caller, wanted.candidate) if isinstance(wanted.candidate, Engine) else wanted.candidate
    )
    baseline = wanted.baseline and permitted(caller, wanted.baseline)
    judge = plan.judge_trust(caller.context, wanted.judge)
    chosen = sets.choose(caller.context, wanted.set, wanted.since, wanted.until, wanted.limit, wanted.where)
    manifest = plan.manifest_of(chosen, candidate, baseline, wanted.policy, wanted.mode, wanted.seed, judge)
    overrides.check_names(manifest, chosen.cases)
    plan.check_limits(manifest, wanted.limits())
    return manifest, chosen


def _ends_at(context: Context, allowance: Allowance) -> datetime:
    return context.now() + (allowance.deadline or context.settings.replay.deadline)


def _summary(caller: Caller, run_id: str) -> RunSummary:
    return summaries(caller.context, [find_run(caller.context.store, run_id)])[0]


@router.post("/plan")
def plan_run(wanted: NewRun, caller: Releaser, case_ids: bool = False) -> RunPlan:
    """What a run would replay, and what stands in the way of a verdict. No engine is called."""
    manifest, chosen = _planned(wanted, caller)
    warnings = plan.warnings(manifest, chosen.cases)
    if wanted.baseline and not manifest.baseline:
        warnings.append(
            "The policy has no margin, so the baseline is not called. To see its results, set `margin: 1`."
        )
    source = manifest.source
    set_cases = manifest.cases + source.not_taken
    return RunPlan(
        **dict(manifest),
        set_cases=set_cases,
        calls=plan.calls(manifest, chosen.cases),
        snapshot_id=source.snapshot_id,
        left_out=source.left_out,
        warnings=warnings,
        case_ids=sorted(case.case_id for case in chosen.cases) if case_ids else [],
    )


@router.post("")
def create_run(
    wanted: NewRun, caller: Releaser, idempotency_key: Annotated[str | None, Header()] = None
) -> RunSummary:
    """Freeze a run and start it. A request that repeats an `Idempotency-Key` gets the same run."""
    stored = wanted.model_copy(update={"where": stored_conditions(caller.context, wanted.where)})
    planned = partial(_planned, wanted, caller)
    return start_once(caller, planned, wanted, content_hash(stored), idempotency_key, bulk=wanted.bulk)


def start_once(
    caller: Caller,
    planned: Callable[[], tuple[Manifest, ChosenCases]],
    allowance: Allowance,
    request_hash: str,
    idempotency_key: str | None,
    *,
    bulk: bool = False,
) -> RunSummary:
    context = caller.context
    run_id = derive_id("run", caller.name, idempotency_key or secrets.token_hex())

    def exists() -> bool:
        known = context.store.among(RunRow, "run_id", [run_id])
        if known and known[0].request_hash != request_hash:
            raise Conflict("That Idempotency-Key was used for another run. Send a new key.")
        return bool(known)

    if exists():
        return _summary(caller, run_id)
    manifest, chosen = planned()
    manifest = plan.with_sessions(caller, manifest, chosen)
    tried = (
        chosen.cases[0].model_dump(include={"case_id", "sample_id"}) if manifest.source.kind == "case" else {}
    )
    with context.lock("runs"):
        if not exists():
            run = RunRow(
                **tried,
                bulk=bulk,
                run_id=run_id,
                request_hash=request_hash,
                created_by=caller.name,
                created_at=context.now(),
                manifest=manifest,
                manifest_hash=content_hash(manifest),
            )
            caller.audit("run.start", [run_id])
            started = plan.start(run, chosen, allowance.limits(), _ends_at(context, allowance), context.now())
            context.pipeline.commit("replay.start", started)
    return _summary(caller, run_id)


@router.get("")
def list_runs(caller: Viewer, limit: Annotated[int, Query(ge=1, le=1000)] = 1000) -> JsonLines[RunSummary]:
    """Runs, newest first, without tries and the batches of shadows."""
    return JsonLines[RunSummary](summaries(caller.context, newest_runs(caller.context.store, limit)))


@router.get("/{run_id}")
def show_run(run_id: str, caller: Viewer) -> RunSummary:
    """A run's state and progress."""
    return _summary(caller, run_id)


@router.get("/{run_id}/manifest")
def show_manifest(run_id: str, caller: TextReader) -> Manifest | BlindManifest:
    """What the run froze. A blind run's is without its configurations."""
    run = find_run(caller.context.store, run_id)
    return BlindManifest(**dict(run.manifest)) if is_blind(caller.context, run) else run.manifest


@router.get("/{run_id}/cases")
def list_case_ids(run_id: str, caller: Viewer) -> RunCaseIds:
    """The run's cases, without those that were erased since."""
    store = caller.context.store
    return RunCaseIds(case_ids=sorted(live_case_ids(store, find_run(store, run_id).run_id)))


@router.get("/{run_id}/results", response_model=None)
def list_results(
    run_id: str, caller: TextReader, case_id: str | None = None
) -> JsonLines[RunResult] | JsonLines[BlindResult]:
    """Every result, with its redacted output and its grades."""
    run = find_run(caller.context.store, run_id)
    note_reading(caller, run, run.run_id)
    results = results_of(caller.context.store, run.run_id, [case_id] if case_id else None)
    return JsonLines[BlindResult](results) if is_blind(caller.context, run) else JsonLines[RunResult](results)


def note_reading(caller: Caller, run: RunRow, subject: str) -> None:
    """Audit a read of outputs. Those of a holdout show its cases, so that counts as a view of it."""
    caller.audit("run.read", [subject])
    if run.split == "holdout":
        view = view_of(run.manifest.source.snapshot_id, caller.name, caller.context.now())
        caller.context.pipeline.commit("replay.view", Outcome(rows=[view]))


@router.post("/{run_id}/cancel")
def cancel_run(run_id: str, caller: Releaser) -> RunSummary:
    """Start no more calls, and hang up on those that have not finished a second later."""
    context, run = caller.context, find_run(caller.context.store, run_id)
    outcome = control.cancel(run, status_of(context.store, run.run_id), caller.name, context.now())
    caller.audit("run.cancel", [run.run_id])
    context.pipeline.commit("replay.cancel", outcome)
    return _summary(caller, run_id)


@router.post("/{run_id}/resume")
def resume_run(run_id: str, allowance: Allowance, caller: Releaser) -> RunSummary:
    """Make the attempts that are missing, were skipped, timed out, or met a fault of an engine or the judge.

    A completed run that has none stays as it is.
    """
    context, run = caller.context, find_run(caller.context.store, run_id)
    plan.check_limits(run.manifest, allowance.limits())
    with context.lock("runs"):
        status = status_of(context.store, run.run_id)
        outcome = control.resume(run, status, allowance.limits(), _ends_at(context, allowance), context.now())
        caller.audit("run.resume", [run.run_id])
        if status.state != "completed" or _summary(caller, run_id).unsettled:
            context.pipeline.commit("replay.resume", outcome)
    return _summary(caller, run_id)


@router.post("/{run_id}/review")
def review_run(run_id: str, caller: TextReader, everything: bool = False) -> QueuedOutputs:
    """Queue the outputs with ungraded rubric lines, or all outputs, for people to grade blind."""
    context, run_id = caller.context, find_run(caller.context.store, run_id).run_id
    cases = {case.case_id: case for case in cases_of(context.store, run_id)}
    wanted = (r for r in results_of(context.store, run_id) if everything or r.reason in FOR_PEOPLE)
    outcome = blind.queue(((cases[r.case_id], r) for r in wanted if r.case_id in cases), context.now())
    caller.audit("run.review", [run_id])
    context.pipeline.commit("replay.review", outcome)
    return QueuedOutputs(queued=len(outcome.events))


@router.post("/{run_id}/regrade")
def regrade_run(run_id: str, caller: Releaser, checks_from: str | None = None) -> RunSummary:
    """Grade a run's outputs again into a new run, without calling an engine."""
    context, original = caller.context, find_run(caller.context.store, run_id)
    run, outcome = regrade(context, original, checks_from, caller.name)
    caller.audit("run.regrade", [original.run_id])
    context.pipeline.commit("replay.regrade", outcome)
    return _summary(caller, run.run_id)
