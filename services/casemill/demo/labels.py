"""Simulated labels. The generator knows what it got wrong, so it can stand in for a labeling team."""

from collections.abc import Mapping

from casemill.demo.traffic import Visit
from casemill_contracts.api.label_files import LabelImport

_FAILED = {"label": "fail", "codes": "needless_refusal", "must_call": "issue_refund"}


def simulated(samples: Mapping[str, Visit]) -> LabelImport:
    """Two blind labels that agree for each sample's id, since some samples need two."""
    rows = [
        {"sample_id": sample_id, "annotator": annotator, "source": "simulated"}
        | (_FAILED if visit.failed else {"label": "pass"})
        for sample_id, visit in samples.items()
        for annotator in ("simulator-1", "simulator-2")
    ]
    return LabelImport(rows=rows)
