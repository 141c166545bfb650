"""What has happened to a report since it was made, and so whether it is still sound.

This is the one definition. Every form of the report, the gate's exit code and every release move use it.
"""

from collections.abc import Iterator
from typing import Literal

from casemill.lib.graders.verdict import VERSIONS
from casemill.platform.db.store import Store
from casemill.release.gate import tables as reports
from casemill.release.gate.other_failures import failures_against
from casemill.release.gate.replayed import ReplayedRun
from casemill.release.gate.run_caveats import not_comparable
from casemill.release.gate.run_evidence import evidence_of
from casemill.release.gate.tables import ReportRow
from casemill.release.gate.verdict import judge
from casemill.release.replay.public import RunStatus, checksum, stored_run
from casemill.review.curation.public import awaits_checks, trust_in
from casemill.traffic.drift.public import open_pages
from casemill_contracts.api.gate import ReportMark, Soundness
from casemill_contracts.report import Report


def soundness_of(store: Store, row: ReportRow) -> Soundness:
    marks = [mark for find in (_of_run, _of_snapshot, _of_other_runs, _of_drift) for mark in find(store, row)]
    return Soundness(marks=marks, sound=not any(mark.unsound for mark in marks))


def _of_run(store: Store, row: ReportRow) -> Iterator[ReportMark]:
    if not row.run_id:
        return
    source, status = row.report.source, store.first(RunStatus, "run_id = {id:String}", id=row.run_id)
    if status and (source.execution, source.run_state) != (status.execution, status.state):
        detail = "The run has gone on since this report was made."
        yield ReportMark(kind="superseded", detail=detail, path=f"/reports?run_id={row.run_id}", unsound=True)
    elif (now := checksum(store, row.run_id)) != row.checksum:
        # Erasure and expiry take whole cases away, and say nothing against a verdict.
        if row.checksum and now.cases >= row.checksum.cases:
            detail = "The run's results have changed since the report."
            yield ReportMark(kind="not_reproducible", detail=detail, unsound=True)
        else:
            detail = "No longer reproducible: some of its results were erased, have expired or have changed."
            yield ReportMark(kind="not_reproducible", detail=detail)
    elif _has_older_graders(store, row.run_id) and is_outdated(ReplayedRun(store, row.run_id), row.report):
        detail = f"Today's rules would not pass this run; `casemill gate {row.run_id}` says why."
        yield ReportMark(kind="superseded", detail=detail, unsound=True)


def is_outdated(run: ReplayedRun, report: Report) -> bool:
    """Whether it is a pass that an earlier release gave, and today's rules would not."""
    if report.verdict != "PASS" or not run.has_older_graders or run.erased:
        return False
    return judge(evidence_of(run, report.policy), report.policy).verdict != "PASS"


def _has_older_graders(store: Store, run_id: str) -> bool:
    """Asked first, since judging a run again reads all of it."""
    run = stored_run(store, run_id)
    return run is not None and run.manifest.graders != VERSIONS


def _of_snapshot(store: Store, row: ReportRow) -> Iterator[ReportMark]:
    if not (snapshot_id := row.report.source.snapshot_id):
        return
    path = f"/snapshots/{snapshot_id}"
    for reason in trust_in(store, snapshot_id).not_comparable:
        yield ReportMark(kind="not_comparable", detail=not_comparable(reason), path=path, unsound=True)
    if awaits_checks(store, snapshot_id):
        detail = "The snapshot's cases have not yet been checked against every corpus of training data."
        yield ReportMark(kind="not_checked", detail=detail, path=path, unsound=True)


def _of_other_runs(store: Store, row: ReportRow) -> Iterator[ReportMark]:
    report = row.report
    newer, earlier = failures_against(store, row) if report.verdict == "PASS" else (None, None)
    if newer:
        detail = "A newer run of the same configuration on the same cases is FAIL"
        yield _failure(store, row, newer, "later_failure", detail)
    if earlier:
        detail = (
            "This PASS does not clear an earlier FAIL of the same configuration: it leaves out cases of "
            "that run, or still fails some of them and has another baseline"
        )
        yield _failure(store, row, earlier, "earlier_failure", detail)
    if (look := reports.earlier_looks(store, row) + 1) > report.policy.looks:
        detail = (
            f"This comparison has run {look} times, and the policy (`looks`) planned for {report.policy.looks}. "
            "Each extra run raises the chance of a false pass."
        )
        yield ReportMark(kind="extra_look", detail=detail)


def _failure(
    store: Store,
    row: ReportRow,
    failed: ReportRow,
    kind: Literal["later_failure", "earlier_failure"],
    detail: str,
) -> ReportMark:
    sign_offs = reports.sign_offs(store)
    # Naming it would tell which configuration a blind report tested.
    named = not (row.hidden(sign_offs) or failed.hidden(sign_offs))
    return ReportMark(
        kind=kind,
        detail=f"{detail} ({failed.report_id})." if named else f"{detail}.",
        path=f"/reports/{failed.report_id}" if named else "",
        unsound=True,
    )


def _of_drift(store: Store, row: ReportRow) -> Iterator[ReportMark]:
    for page in open_pages(store):
        # A summary can name a model, which would give a blind report away.
        about = page.signal if row.report.blind else page.summary.rstrip(".")
        yield ReportMark(
            kind="open_page",
            detail=f"A drift page is open: {about}.",
            path=f"/drift/alerts/{page.alert_id}",
            unsound=row.report.policy.hold_on_page,
        )
