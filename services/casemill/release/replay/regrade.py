"""Grading a run's stored outputs again, as a new run. No engine is called."""

from typing import Any

from casemill.lib.engines.faults import Fault, advice
from casemill.lib.errors import Conflict, Unavailable
from casemill.lib.ids import content_hash, derive_id
from casemill.platform.stage import Context, Link, Outcome, Ref
from casemill.release.replay import blind, control, plan, review, sets, traffic_sets
from casemill.release.replay.results import Unit, graded, link_of
from casemill.release.replay.tables.manifest import RunCase, RunRow, cases_of
from casemill.release.replay.tables.results import ResultRow, results_of
from casemill.release.replay.tables.status import served_by, status_of
from casemill.review.curation.public import cut
from casemill.review.labeling.public import LabelRow, accepted_labels, output_grades
from casemill.traffic.redaction.public import SampleRow


def regrade(context: Context, old: RunRow, checks_from: str | None, by: str) -> tuple[RunRow, Outcome]:
    """With today's graders, labels, people's grades and calibration. The same evidence gives the same run."""
    store, now = context.store, context.now()
    status, before = (
        status_of(store, old.run_id),
        {case.case_id: case for case in cases_of(store, old.run_id)},
    )
    if not status.ended:
        raise Conflict("The run has not ended. Wait for it, or cancel it.")
    if not old.intact:
        raise Conflict("The run's recorded settings were changed after it began. Start a new run.")
    cases, snapshot_id = _with_current_checks(context, old, before, checks_from)
    # A damaged result is left out, and so counts as missing: a new hash must not vouch for it.
    results = [
        result
        for result in results_of(store, old.run_id)
        if result.case_id in before and result.intact(old.manifest_hash, before[result.case_id].case_hash)
    ]
    outputs = {r.result_id: blind.output_id(cases[r.case_id], r.output) for r in results if r.output}
    labels = output_grades(store, outputs.values())
    changes = plan.of_cases(list(cases.values())) | {"regrade_of": old.run_id, "checks_from": snapshot_id}
    changes["judge"] = old.manifest.judge and plan.judge_trust(context, old.manifest.judge.judge_id)
    # Cases erased since stay missing, instead of vanishing from the denominator.
    manifest = old.manifest.model_copy(update=changes | {"cases": old.manifest.cases})
    again = [_graded(context, cases[r.case_id], r, labels.get(outputs.get(r.result_id, ""))) for r in results]
    # A function or a pattern may run out of time once, and that must not rewrite the grades of an earlier regrade.
    evidence = [r.result_hash for r in results], sorted(label.label_id for label in labels.values()), again
    run_id = derive_id("run", manifest, evidence, status.state)
    own = {"run_id": run_id, "shadow": "", "request_hash": "", "created_by": by, "created_at": now}
    run = old.model_copy(update=own | {"manifest": manifest, "manifest_hash": content_hash(manifest)})
    outcome = Outcome()
    for result, grading in zip(results, again, strict=True):
        case, fields = cases[result.case_id].model_copy(update={"run_id": run_id}), dict(result) | grading
        outcome.rows.append(new := Unit(run, case, result.config, result.attempt).result(now, **fields))
        outcome.links.append(link_of(new))
    outcome.rows += [
        row.model_copy(update={"run_id": run_id}) for row in served_by(store, old.run_id).values()
    ]
    made, source = Ref("run", run_id), Ref("run", old.run_id)
    outcome.links += [
        Link(made, source, case.request_id, case.sample_id, case_id=case.case_id) for case in cases.values()
    ]
    ended = status.moved(status.state, now, run_id=run_id)
    outcome.extend(plan.frozen(run, cases.values(), ended))
    outcome.events += control.ending(run, ended).events
    return run, outcome


def _graded(context: Context, case: RunCase, result: ResultRow, label: LabelRow | None) -> dict[str, Any]:
    if result.output is None:
        return {}
    try:
        if label:
            return review.graded_with(context, case, result.output, label)
        return graded(context, case, result.output, judge=review.judge_as_in(result))
    except Fault as fault:
        raise Unavailable(advice("run", fault.reason)) from None


def _with_current_checks(
    context: Context, run: RunRow, cases: dict[str, RunCase], checks_from: str | None
) -> tuple[dict[str, RunCase], str]:
    if checks_from:
        chosen = sets.from_snapshot(context, checks_from, None)
        # An output answers the input that it was given, so a case whose input changed keeps its checks.
        changes = {
            new.case_id: {
                "expectation": new.expectation,
                "case_version": new.case_version,
                "critical": new.critical,
            }
            for new in chosen.cases
            if new.case_id in cases and new.conversation.messages == cases[new.case_id].conversation.messages
        }
        if not changes:
            raise Conflict("That snapshot has none of the run's cases with the same input.")
        snapshot_id = chosen.source.snapshot_id
    else:
        labels = accepted_labels(context.store, () if run.manifest.source.kind == "snapshot" else cases)
        # Checks speak of the turn that their label marks, which may not be the one that was replayed.
        for sample in context.store.among(SampleRow, "sample_id", list(labels)):
            marked = cut(sample.conversation, labels[sample.sample_id].label).conversation
            if len(marked.opening) != len(cases[sample.sample_id].conversation.opening):
                del labels[sample.sample_id]
        changes = {
            case_id: {
                "expectation": traffic_sets.expectation_of(cases[case_id].conversation, label),
                "critical": label.critical,
            }
            for case_id, (label, _) in labels.items()
        }
        snapshot_id = run.manifest.checks_from
    return {
        case_id: case.model_copy(update=changes.get(case_id)) for case_id, case in cases.items()
    }, snapshot_id
