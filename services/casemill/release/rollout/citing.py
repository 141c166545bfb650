"""What a report says about a release: which configuration it tested, and whether it is good evidence."""

from casemill.lib.errors import Conflict, NotFound
from casemill.lib.ids import content_hash
from casemill.platform.db.store import Store
from casemill.release.gate.public import ReportRow, configuration_of, find_report, sign_offs, soundness_of
from casemill.release.replay.public import stored_run
from casemill.release.rollout.tables import Release
from casemill_contracts.api.replay import SideName
from casemill_contracts.api.rollout import CitedEvidence
from casemill_contracts.engine import Engine
from casemill_contracts.report import SetPart


def cite(store: Store, name: str) -> ReportRow:
    row = find_report(store, name)
    if row.hidden(sign_offs(store)):
        raise Conflict(
            f"The report is still blind. Run `casemill report sign-off {row.report_id}` first.",
            console="The report is still blind. Sign it off on its page first.",
        )
    return row


def engine(store: Store, row: ReportRow, side: SideName) -> Engine | None:
    """None for recorded answers, another harness's results, or a run that has expired."""
    run = stored_run(store, row.run_id)
    return run.manifest.engine(side) if run else None


def configuration(store: Store, row: ReportRow) -> str:
    if run := stored_run(store, row.run_id):
        return configuration_of(run.manifest.candidate)
    return content_hash(row.report.configurations and row.report.configurations.candidate)


def objections(store: Store, row: ReportRow) -> list[str]:
    """Why a release may not rest on this report today."""
    found = {
        f"the report's verdict is {row.verdict}": row.verdict != "PASS",
        "the report's policy was chosen after the run": row.report.policy_changed,
    }
    unsound = (mark.detail.rstrip(".") for mark in soundness_of(store, row).marks if mark.unsound)
    return [
        *(each for each, holds in found.items() if holds),
        *(each[0].lower() + each[1:] for each in unsound),
    ]


def objections_to(store: Store, release: Release) -> list[str]:
    """Those to the report that it cited last. A damaged report must not hide a release, or stop its rollback."""
    if release.last.state == "retired":
        return []
    try:
        return objections(store, find_report(store, release.last.report_hash))
    except (Conflict, NotFound):
        return ["its report is damaged or missing"]


def evidence_for(store: Store, release: Release) -> CitedEvidence | None:
    try:
        report = find_report(store, release.last.report_hash).report
    except (Conflict, NotFound):
        return None
    part = report.selection or SetPart(taken=report.cases, of=report.cases)
    return CitedEvidence(level=report.evidence_level, cases=part.taken, of=part.of)
