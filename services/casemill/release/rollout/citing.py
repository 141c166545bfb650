"""What a report says about a release: which configuration it tested, and whether it is good evidence."""

from casemill.lib.errors import Conflict
from casemill.lib.ids import content_hash
from casemill.platform.db.store import Store
from casemill.release.gate.public import ReportRow, find_report, sign_offs
from casemill.release.replay.public import RunRow, checksum
from casemill.review.curation.public import marks_of
from casemill.traffic.drift.public import open_pages
from casemill_contracts.api.replay import SideName
from casemill_contracts.engine import Engine


def cite(store: Store, name: str) -> ReportRow:
    row = find_report(store, name)
    if row.hidden(sign_offs(store)):
        raise Conflict(f"The report is still blind. Run `casemill report sign-off {row.report_id}` first.")
    return row


def engine(store: Store, row: ReportRow, side: SideName) -> Engine | None:
    """None for recorded answers, another harness's results, or a run that has expired."""
    run = store.first(RunRow, "run_id = {id:String}", id=row.run_id)
    return run.manifest.engine(side) if run else None


def configuration(store: Store, row: ReportRow) -> str:
    """What answers depend on. The address is left out, since staging and production have their own."""
    if tested := engine(store, row, "candidate"):
        return content_hash(tested.model_dump(include={"model", "system_prompt", "parameters", "agent"}))
    return content_hash(row.report.configurations and row.report.configurations.candidate)


def objections(store: Store, row: ReportRow) -> list[str]:
    report, snapshot_id = row.report, row.report.source.snapshot_id
    then, now = row.checksum, checksum(store, row.run_id)
    # Erasure and expiry take whole cases away, and say nothing against a verdict.
    changed = then is not None and now != then and now.cases >= then.cases
    marks = marks_of(store, snapshot_id) if snapshot_id else []
    found = {
        f"the report's verdict is {report.verdict}": report.verdict != "PASS",
        "the report's policy was chosen after the run": report.policy_changed,
        "the run's results have changed since the report": changed,
        "the report's snapshot is not comparable": any(mark.kind == "not_comparable" for mark in marks),
        "a drift page is open": report.policy.hold_on_page and bool(open_pages(store)),
    }
    return [objection for objection, holds in found.items() if holds]
