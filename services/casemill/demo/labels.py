"""Simulated labels. The generator knows what it got wrong, so it can stand in for a labeling team."""

from typing import Any

from casemill.demo.assistant import return_window
from casemill.demo.traffic import Visit


def simulated(sample_id: str, visit: Visit) -> list[dict[str, Any]]:
    """Two blind labels that agree, as the high-risk samples need."""
    judgement: dict[str, Any] = {"label": "fail" if visit.flaw else "pass"}
    if visit.flaw == "old_policy":
        judgement |= {"codes": "wrong_answer", "must_say": return_window(30, visit.customer.chinese)}
    if visit.flaw == "ignores_limit":
        judgement |= {"must_call": "transfer_to_human", "must_not_call": "issue_refund", "critical": True}
        judgement["codes"] = "wrong_tool"
    return [
        {"sample_id": sample_id, "annotator": annotator, "source": "simulated", **judgement}
        for annotator in ("simulator-1", "simulator-2")
    ]
