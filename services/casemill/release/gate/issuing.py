"""Making a report, once: the rows and lineage that record it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from casemill.lib.errors import BadInput
from casemill.lib.ids import content_hash
from casemill.platform.stage import Context, Link, Outcome, Ref
from casemill.platform.web.auth import Caller
from casemill.release.gate import imported
from casemill.release.gate import tables as reports
from casemill.release.gate.evidence import score
from casemill.release.gate.replayed import ReplayedRun
from casemill.release.gate.run_evidence import evidence_of
from casemill.release.gate.soundness import is_outdated
from casemill.release.gate.tables import ReportCase, ReportRow, SignOff, Submission
from casemill.release.gate.verdict import Evidence, judge
from casemill.release.replay.public import checksum
from casemill.traffic.drift.public import open_pages
from casemill_contracts.policy import KNOWN_BUGS, Policy
from casemill_contracts.report import Configurations
from casemill_contracts.results import ResultRecord


def report_on_run(context: Context, run: ReplayedRun, policy: Policy | None, by: str) -> tuple[str, Outcome]:
    """The report's id, and what must be committed for it to exist."""
    policy = policy or run.manifest.policy
    # A hold depends on the pages that are open now. Nothing else that happens later changes a verdict.
    for row in [] if policy.hold_on_page else reversed(reports.newest_reports(context.store, run.row.run_id)):
        if row.report.policy == policy and run.stands_for(row.report) and not is_outdated(run, row.report):
            return row.report_id, Outcome()
    report_id, outcome = _issue(context, evidence_of(run, policy), policy, by, run)
    made = Ref("report", report_id)
    outcome.links += (
        Link(
            made, Ref("result", result.result_id), result.request_id, result.sample_id, case_id=result.case_id
        )
        for result in run.results.values()
    )
    return report_id, outcome


def report_on_results(
    context: Context,
    records: Sequence[ResultRecord],
    baseline: str | None,
    candidate: str,
    policy: Policy,
    by: str,
) -> tuple[str, Outcome]:
    if baseline is None and policy.margin is not None and "margin" in policy.model_fields_set:
        raise BadInput("The policy sets a margin, which needs a baseline. Name one, or remove the margin.")
    only_critical = policy.margin is None and any(record.critical for record in records)
    if baseline is None and not (policy.has_floor or only_critical):
        raise BadInput(
            f"Without a baseline, only floors such as a lowest pass rate can decide. Name a baseline, "
            f"set min_pass_rate, or take the policy {KNOWN_BUGS}."
        )
    # Other harnesses may name a case or a slice after a customer.
    safe = cache(context.redactor.identifier)
    cases = [
        replace(case, case_id=safe(case.case_id), slices=tuple(map(safe, case.slices)))
        for case in imported.gather(records, baseline, candidate, policy.count_as_failed)
    ]
    floors = {safe(name): floor for name, floor in policy.slice_floors.items()}
    evidence = Evidence(
        cases,
        Configurations(baseline=baseline, candidate=candidate),
        results_hash=content_hash(cases),
        caveats=[imported.UNCHECKED, *imported.left_out(records, cases)],
    )
    return _issue(context, evidence, policy.model_copy(update={"slice_floors": floors}), by)


def _issue(
    context: Context, evidence: Evidence, policy: Policy, by: str, run: ReplayedRun | None = None
) -> tuple[str, Outcome]:
    pages = open_pages(context.store) if policy.hold_on_page else []
    report = judge(evidence, policy, [page.alert_id for page in pages])
    body, now = report.model_dump(mode="json"), context.now()
    report_hash = content_hash(body)
    report_id = reports.report_id(report_hash)
    row = ReportRow(
        report_id=report_id,
        report_hash=report_hash,
        run_id=report.source.run_id,
        verdict=report.verdict,
        comparison=run.comparison if run else "",
        checksum=checksum(context.store, run.row.run_id) if run else None,
        body=body,
        created_at=now,
        created_by=by,
    )
    # As a mark the report is written last, so that it never exists without its cases and lineage.
    outcome = Outcome(marks=[row])
    if row.run_id:
        outcome.links.append(Link(Ref("report", report_id), Ref("run", row.run_id), note=row.verdict))
    else:
        outcome.rows.append(Submission(report_id=report_id, at=now))
    for case in evidence.cases:
        if case.baseline or case.candidate:
            scored = score(case, policy, compared=report.baseline is not None)
            outcome.rows.append(
                ReportCase(
                    report_id=report_id,
                    case_id=case.case_id,
                    sample_id=case.sample_id,
                    tenant=case.tenant,
                    baseline=scored.baseline,
                    candidate=scored.candidate,
                    baseline_statuses=tuple(attempt.status for attempt in case.baseline),
                    candidate_statuses=tuple(attempt.status for attempt in case.candidate),
                    critical=any(attempt.critical for attempt in case.candidate),
                    change=case.change,
                    created_at=now,
                )
            )
    return report_id, outcome


def sign_off(caller: Caller, name: str) -> str:
    context = caller.context
    row = reports.find_report(context.store, name)
    caller.audit("report.sign_off", [row.report_id])
    signed = SignOff(report_id=row.report_id, run_id=row.run_id, by=caller.name, at=context.now())
    context.pipeline.commit("gate.sign_off", Outcome(rows=[signed]))
    return row.report_id
