"""What the queue asks about a judgement."""

from casemill.review.labeling.tables.labels import LabelRow, Rating
from casemill_contracts.api.labels import Judgement


def severity(label: LabelRow | Rating) -> int:
    """0 for a pass, 1 for a failure, 2 for a critical one. Labels of one severity agree."""
    return (label.label == "fail") + label.critical


def repeats(judgement: Judgement, label: LabelRow) -> bool:
    return all(value == getattr(label, name) for name, value in judgement)
