"""Which of a task's labels stands, and whether that is final."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from casemill.review.labeling.tables.labels import PROGRAMS, LabelRow, Rating
from casemill_contracts.api.labels import LabelSource, TaskAgreement
from casemill_contracts.api.tasks import TaskStatus


class Consensus(NamedTuple):
    label: LabelRow
    state: TaskStatus
    agreement: TaskAgreement


def consensus(labels: Sequence[LabelRow], needed: int) -> Consensus:
    """Only the best source present is heard, and of each annotator only the latest revision.

    Until the labels are final the first one stands, so that the estimate never waits for a dispute.
    """
    source = min((label.source for label in labels), key=get_args(LabelSource).index)
    in_order = sorted(labels, key=lambda label: (label.turn, label.revision))
    heard = list({label.turn: label for label in in_order if label.source == source}.values())
    first, severities = heard[0], sorted(map(severity, heard))
    unanimous = severities[0] == severities[-1]

    if deciding := [label for label in heard if label.deciding]:
        return Consensus(max(deciding, key=lambda label: label.at), "accepted", "adjudicated")
    if source in PROGRAMS:
        # However many programs agree, they are not the two people that a task may need.
        return Consensus(first, "accepted" if needed == 1 and unanimous else "submitted", "single")
    if len(heard) == 1:
        return Consensus(first, "accepted" if needed == 1 else "submitted", "single")
    # The median is the majority's view if there is one. Without one median, another person is needed.
    low, high = severities[(len(heard) - 1) // 2], severities[len(heard) // 2]
    if low != high:
        return Consensus(first, "review_required", "disputed")
    winners = (label for label in heard if severity(label) == low)
    fullest = max(winners, key=_fullness)
    return Consensus(fullest, "accepted", "agreed" if unanimous else "adjudicated")


def _fullness(label: LabelRow) -> tuple[int, bool]:
    """How much it gives a case to go on."""
    return bool(label.checks) + bool(label.corrected_answer), label.wrong_at is not None


def severity(label: LabelRow | Rating) -> int:
    """0 for a pass, 1 for a failure, 2 for a critical one. Labels of one severity agree."""
    return (label.label == "fail") + label.critical
