"""Freezing a run before it spends anything: its manifest, and warnings."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from casemill.lib.errors import BadInput
from casemill.lib.formatting.counts import counted
from casemill.lib.graders.calls import is_handoff
from casemill.lib.graders.rules import called
from casemill.lib.graders.verdict import VERSIONS
from casemill.lib.ids import content_hash
from casemill.lib.stats.planning import size_warning
from casemill.platform.stage import Context, Link, Outcome, Ref
from casemill.platform.web.auth import Caller
from casemill.release.replay import overrides
from casemill.release.replay.blind import rubric_of
from casemill.release.replay.chosen import ChosenCases
from casemill.release.replay.recording import steps
from casemill.release.replay.session_reads import with_session_reads
from casemill.release.replay.tables.manifest import RunCase, RunRow, hash_of_cases
from casemill.release.replay.tables.status import RunStatus
from casemill.review.curation.public import count_run
from casemill.review.judges.public import find_judge, trust_in_judge
from casemill_contracts.api.replay import FOR_FUNCTION, SIDES, Limits, Manifest, ReplayMode
from casemill_contracts.engine import Engine, Function
from casemill_contracts.events.runs import RunRequested
from casemill_contracts.judge import JudgeTrust
from casemill_contracts.outputs import Output
from casemill_contracts.policy import Policy


def manifest_of(
    chosen: ChosenCases,
    candidate: Engine | Function,
    baseline: Engine | None = None,
    policy: Policy | None = None,
    mode: ReplayMode | None = None,
    seed: int = 0,
    judge: JudgeTrust | None = None,
) -> Manifest:
    """Also gives the chosen cases the attempts that the policy asks for."""
    if not chosen.cases:
        why = "; ".join(f"{count:,} {reason}" for reason, count in chosen.source.left_out.items())
        hint = (
            f"Left out: {why}. Label some with checks." if why else "Import traffic, or choose another set."
        )
        if chosen.source.where and not why:
            hint = "No request that still has its text meets those conditions."
        raise BadInput(f"`{chosen.source.title}` has nothing to replay. {hint}")
    policy = policy or Policy()
    baseline = None if policy.margin is None else baseline
    has_agent = any(isinstance(each, Function) or (each and each.agent) for each in (candidate, baseline))
    if has_agent and mode == "step":
        raise BadInput(
            "An agent makes its own calls, so it runs only with --mode trajectory.",
            console="An agent makes its own calls, so it can only be replayed on whole conversations.",
        )
    chosen.cases = [
        case.model_copy(update={"attempts": policy.high_risk_repeats}) if case.high_risk else case
        for case in chosen.cases
    ]
    return Manifest(
        source=chosen.source,
        **of_cases(chosen.cases),
        mode=mode or ("trajectory" if has_agent or chosen.case_set else "step"),
        candidate=candidate,
        baseline=baseline,
        seed=seed,
        judge=judge,
        policy=policy,
        policy_hash=content_hash(policy),
    )


def judge_trust(context: Context, judge: str | None) -> JudgeTrust | None:
    if not judge:
        return None
    lasts = context.settings.judges.calibration_lasts
    return trust_in_judge(context.store, find_judge(context.store, judge), context.now(), lasts)


def of_cases(cases: Sequence[RunCase]) -> dict[str, Any]:
    """The fields of a manifest that say what is checked, and how."""
    agreement = sum(any(check.type == "agreement" for check in case.expectation.required) for case in cases)
    supplied = {
        case.case_id: own for case in cases if any(own := (case.stubs, case.shared_stubs, case.session_reads))
    }
    return {
        "cases": len(cases),
        "cases_hash": hash_of_cases(cases),
        "agreement_cases": agreement,
        "graders": VERSIONS,
        "stubs_hash": content_hash(supplied) if supplied else "",
        "check_code": tuple(
            sorted({c.sha256 for case in cases for c in case.expectation.checks if c.type == "python"})
        ),
    }


def with_sessions(caller: Caller, manifest: Manifest, chosen: ChosenCases) -> Manifest:
    """Gives the chosen cases what their sessions read. That opens text, so a mere plan goes without it."""
    if manifest.mode != "trajectory":
        return manifest
    chosen.cases = with_session_reads(caller, chosen.cases)
    return manifest.model_copy(update=of_cases(chosen.cases))


def warnings(manifest: Manifest, cases: Sequence[RunCase]) -> list[str]:
    groups = Counter(case.group_id for case in cases if not case.synthetic)
    found = [size_warning(manifest.policy, list(groups.values()))]
    if manifest.against_itself:
        found.append(
            "The baseline and the candidate are the same configuration, so the evidence will be weak."
        )
    if (
        manifest.baseline is None
        and {manifest.policy.min_synthetic_pass_rate, manifest.policy.max_failed} == {None}
        and (derived := len(cases) - groups.total())
    ):
        found.append(
            f"There is no baseline or floor for {counted(derived, 'synthetic case')}, so a release can pass "
            "though some of those fail. "
            "Give --baseline, or set min_synthetic_pass_rate."
        )
    if unchecked := sum(case.expectation.is_empty for case in cases):
        found.append(
            f"There is nothing to check in {counted(unchecked, 'case')}, which will count as invalid."
        )
    if stranded := sum(map(_ends_at_required_call, cases)):
        found.append(
            f"In {counted(stranded, 'case')} a required call has no recorded result. The replay ends there, so "
            "forbidden checks cannot pass. Add a stub for that call, unless the session made it elsewhere."
        )
    if manifest.mode == "step" and (stubbed := sum(bool(case.stubs or case.shared_stubs) for case in cases)):
        found.append(
            f"The stubs of {counted(stubbed, 'case')} will not be used: they answer only in trajectory mode."
        )
    unanswered = sum(not Output.recorded(case.conversation).replies for case in cases)
    if unanswered and manifest.baseline is None and manifest.policy.margin is not None:
        found.append(
            f"There is no recorded answer to compare with in {counted(unanswered, 'case')}. Give --baseline."
        )
    rubrics, judge = sum(bool(rubric_of(case)) for case in cases), manifest.judge
    if rubrics and not judge:
        found.append(
            f"The rubric lines of {counted(rubrics, 'case')} need a judge or a person. "
            "Give --judge, or run `casemill runs review`."
        )
    elif judge and not rubrics:
        found.append("No case has a rubric line, so the judge will not be asked.")
    elif judge and judge.doubt:
        found.append(f"The judge {judge.title} cannot pass a release by itself: {judge.doubt}.")
    return [warning for warning in found if warning] + overrides.warnings(manifest, cases)


def _ends_at_required_call(case: RunCase) -> bool:
    expectation, recorded = case.expectation, Output.recorded(case.conversation)
    stubbed = {stub.name for stub in (*case.stubs, *case.shared_stubs)}
    return bool(expectation.forbidden or expectation.outcomes) and any(
        check.type == "tool_call"
        and not (is_handoff(check.name) or check.name in stubbed or called(recorded, check))
        for check in expectation.required
    )


def calls(manifest: Manifest, cases: Sequence[RunCase]) -> int:
    recorded = sum(
        case.attempts
        * (len(steps(case.conversation)) + len(case.conversation.side_exchanges) * (manifest.mode == "step"))
        for case in cases
    )
    return recorded * (2 if manifest.baseline else 1)


def check_limits(manifest: Manifest, limits: Limits) -> None:
    engines = filter(None, map(manifest.engine, SIDES))
    models = (each for engine in engines for each in (engine, *map(engine.for_agent, engine.agents)))
    if limits.max_cost and any(each.cost(1, 1) is None for each in models):
        raise BadInput(
            "A limit on cost needs input_price and output_price for each model in the engine files."
        )


def frozen(run: RunRow, cases: Iterable[RunCase], status: RunStatus) -> Outcome:
    """A run's rows. Its own comes last, so that half of a run is never visible."""
    own = [case.model_copy(update={"run_id": run.run_id, "created_at": run.created_at}) for case in cases]
    return Outcome(rows=[*own, status, run])


def start(run: RunRow, chosen: ChosenCases, limits: Limits, deadline: datetime, now: datetime) -> Outcome:
    status = RunStatus(run_id=run.run_id, limits=limits, deadline=deadline, at=now).moved("queued", now)
    if run.manifest.function:  # the worker has nothing to do until the answers are in
        status = status.moved("stopped", now, reason=FOR_FUNCTION)
    outcome = frozen(run, chosen.cases, status)
    if chosen.case_set:
        outcome.rows[:0] = count_run(chosen.case_set, run.run_id, run.created_by, now)
    made = Ref("run", run.run_id)
    outcome.links += [
        Link(made, chosen.origin(case), case.request_id, case.sample_id, case_id=case.case_id)
        for case in chosen.cases
    ]
    if judge := run.manifest.judge:
        outcome.links.append(Link(made, Ref("judge", judge.judge_id), note=judge.title))
    if not status.ended:
        outcome.events.append(RunRequested(run_id=run.run_id))
    return outcome
