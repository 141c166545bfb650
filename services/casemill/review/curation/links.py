"""What curation tells the lineage about a case."""

from casemill.lib.ids import derive_id
from casemill.platform.stage import Link, Ref
from casemill.review.curation.tables.cases import CaseRow, DecisionRow


def came_from(case: CaseRow, source: Ref) -> Link:
    return _link(case, Ref("case", case.case_id), source, f"v{case.case_version}")


def led_to(case: CaseRow, made: Ref, note: str) -> Link:
    return _link(case, made, Ref("case", case.case_id), note)


def decided(case: CaseRow, decision: DecisionRow) -> Link:
    """The note names the check that stopped the case. A reason may be a person's text, so it stays out."""
    made = Ref("decision", derive_id("dec", *decision.key, decision.at))
    return led_to(case, made, f"v{case.case_version} {decision.summary}".replace("_", " "))


def matched(case: CaseRow, decision: DecisionRow, corpus: str) -> Link:
    verdict = decided(case, decision)
    return _link(case, verdict.made, Ref("corpus", corpus), verdict.note)


def _link(case: CaseRow, made: Ref, source: Ref, note: str) -> Link:
    return Link(made, source, case.request_id, case.sample_id, note=note, case_id=case.case_id)
