"""Trying a change on one case. It is a run like any other, which gets no report and is erased with its case."""

from typing import Annotated

from fastapi import APIRouter, Header

from casemill.lib.errors import BadInput, Conflict
from casemill.lib.ids import content_hash
from casemill.platform.db.store import Store
from casemill.platform.engines import offered, permitted
from casemill.platform.web.auth import Caller, Releaser
from casemill.platform.web.responses import JsonLines
from casemill.release.replay import overrides, plan, routes, sets
from casemill.release.replay.chosen import ChosenCases
from casemill.release.replay.inferred import with_tools
from casemill.release.replay.recording import steps
from casemill.review.curation.public import CaseRow, find_case, sealed_ids
from casemill_contracts.api.replay import Allowance, CaseSource, Manifest, NewTry, OfferedEngine, RunSummary
from casemill_contracts.policy import Policy

router = APIRouter(tags=["replay"])

_ONCE = Policy(high_risk_repeats=1)


def case_to_try(store: Store, case_id: str) -> CaseRow:
    case = find_case(store, case_id).case
    if case_id in sealed_ids(store):
        raise Conflict("This case is in a sealed holdout. Tuning a prompt on it would spoil it as a test.")
    if not any(steps(case.conversation)[:1]):
        raise BadInput("This case has no input to send to a model.")
    return case


def _planned(caller: Caller, case_id: str, wanted: NewTry) -> tuple[Manifest, ChosenCases]:
    context, engine = caller.context, permitted(caller, wanted.candidate)
    case = case_to_try(context.store, case_id)
    if wanted.version not in (None, case.case_version):
        raise Conflict(
            "The case has changed since you opened it, so nothing was tried. Read it, and try again."
        )
    cases = with_tools([sets.of_case(case, case_id, None, context.now())])
    chosen = ChosenCases(CaseSource(kind="case", name=case_id), cases)
    in_main = overrides.recorded_prompts(case.conversation, "trajectory").keys() >= engine.agents.keys()
    mode = wanted.mode or ("trajectory" if in_main else "step")
    judge = plan.judge_trust(context, wanted.judge)
    manifest = plan.manifest_of(chosen, engine, policy=_ONCE, mode=mode, judge=judge)
    overrides.check_names(manifest, cases)
    return manifest, chosen


@router.get("/v1/engines")
def list_engines(caller: Releaser) -> JsonLines[OfferedEngine]:
    """The engines that the settings allow for tries and runs."""
    return JsonLines[OfferedEngine](offered(caller.context))


@router.post("/v1/cases/{case_id}/try")
def try_case(
    case_id: str, wanted: NewTry, caller: Releaser, idempotency_key: Annotated[str | None, Header()] = None
) -> RunSummary:
    """Start a run of this one case. Its results hold production's answer and the candidate's."""
    return routes.start_once(
        caller,
        lambda: _planned(caller, case_id, wanted),
        Allowance(),
        content_hash([case_id, wanted]),
        idempotency_key,
    )
