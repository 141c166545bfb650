"""What a judge's jobs find. It is figures, and no text."""

from casemill_contracts.api.base import Reply
from casemill_contracts.estimate import Estimate


class Proportion(Reply):
    """With a zero denominator it has no value."""

    hits: int
    of: int
    value: float | None = None
    low: float | None = None
    high: float | None = None


class LabelAgreement(Reply):
    """The rates are over the verdicts that chose a class. The others are counted beside them."""

    items: int
    positive: str
    negative: str
    confusion: dict[str, dict[str, int]]
    """By label, then by verdict."""
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    invalid: int
    undecided: int
    """It could not tell, called a tie, or changed its mind with the order."""
    agreed: Proportion
    """Of all items, so that a judge gains nothing by giving no verdict."""
    accuracy: Proportion
    recall: Proportion
    precision: Proportion
    specificity: Proportion
    kappa: Estimate | None


class PositionBias(Reply):
    consistent: Proportion
    """Pairs with the same verdict in both orders."""
    always_first: int
    always_second: int
    first_chosen: Proportion
    """Choices of whichever was shown first. The interval is of the pairs that flipped; one half is no bias."""


class JudgeFigures(LabelAgreement):
    length_bias: Estimate | None = None
    """For pairs, how much more often than the labels it chooses the longer reply. Otherwise, how much
    further it leans towards the positive class, against the labels, on the longer half than on the shorter."""
    position: PositionBias | None = None
    orders: dict[str, LabelAgreement] = {}
    """For pairs, each order alone."""
    slices: dict[str, LabelAgreement] = {}


class CalibrationReport(Reply):
    rubric: JudgeFigures
    pairwise: JudgeFigures | None
    """On the pairs that labels rank. Reply 1 is the better one in half of them."""
    swayed: Proportion
    """Failures that it had caught, and passed once they asked for full marks."""
    by_rule: int
    """Labelled requests without a reply. A rule fails those, so they say nothing about the judge."""
    models: list[str]
    doubts: list[str] = []
    """Why the judge does not count as calibrated; empty if it does."""


class Shift(Reply):
    """The pass rates on the texts that both versions decided."""

    before: Proportion
    after: Proportion
    change: Estimate | None


class BridgeReport(Shift):
    items: int
    moves: dict[str, dict[str, int]]
    """By the earlier verdict, then by the later."""
    against_labels: dict[str, LabelAgreement]
    """Each version on the labelled texts: `before` and `after`."""
    slices: dict[str, Shift]


class Wins(Reply):
    winners: dict[str, int]
    candidate_wins: Proportion
    """Of the cases that either side won. The interval counts each group of cases as one."""


class PairwiseReport(Wins):
    items: int
    by_rule: int
    """Cases that needed no judge: the outputs are equal, or a rule failed just one of them."""
    position: PositionBias
    longer_wins: Proportion
    queued: int
    """Uncertain cases whose outputs went to the labeling queue."""
    slices: dict[str, Wins]


JobReport = CalibrationReport | BridgeReport | PairwiseReport
