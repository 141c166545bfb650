"""How well a judge's verdicts agree with labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from casemill.lib.stats.intervals import clopper_pearson
from casemill.lib.stats.kappa import cohen
from casemill.lib.stats.paired import Pairs, tango
from casemill_contracts.api.judge_reports import JudgeFigures, LabelAgreement, PositionBias, Proportion
from casemill_contracts.estimate import Estimate

UNSURE, INVALID, TIE = "cannot_tell", "invalid", "tie"
SIDES = ("1", "2")

_MOST_SLICES = 100


class Item(NamedTuple):
    label: str
    verdicts: tuple[str, ...]
    """One; or for a pair, one for each order, both in the original numbering."""
    lengths: tuple[float, ...] = ()
    """Of the reply, or of both."""
    slices: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        return joint(self.verdicts)


def joint(verdicts: Sequence[str]) -> str:
    """A choice counts only if every order gives it."""
    return INVALID if INVALID in verdicts else verdicts[0] if len(set(verdicts)) == 1 else UNSURE


def share(hits: int, of: int) -> Proportion:
    if not of:
        return Proportion(hits=0, of=0)
    low, high = clopper_pearson(hits, of)
    return Proportion(hits=hits, of=of, value=hits / of, low=low, high=high)


def difference(n: int, gain: int, loss: int) -> Estimate | None:
    """Between two rates on the same items."""
    if not n:
        return None
    low, high = tango(Pairs(n, gain, loss), 0.05)
    return Estimate(value=(gain - loss) / n, low=low, high=high)


def agreement(rated: Sequence[tuple[str, str]], classes: tuple[str, str]) -> LabelAgreement:
    """Of (label, verdict) pairs. The first class is the positive one."""
    seen, (yes, no) = Counter(rated), classes
    tp, fn, fp, tn = seen[yes, yes], seen[yes, no], seen[no, yes], seen[no, no]
    decided = [(classes.index(label), classes.index(said)) for label, said in rated if said in classes]
    kappa = cohen(decided, 2) if decided else None
    invalid = seen[yes, INVALID] + seen[no, INVALID]
    columns = (*classes, UNSURE, *[TIE] * (seen[yes, TIE] + seen[no, TIE] > 0), INVALID)
    return LabelAgreement(
        items=len(rated),
        positive=yes,
        negative=no,
        confusion={label: {said: seen[label, said] for said in columns} for label in classes},
        true_positives=tp,
        false_positives=fp,
        false_negatives=fn,
        true_negatives=tn,
        invalid=invalid,
        undecided=len(rated) - len(decided) - invalid,
        agreed=share(tp + tn, len(rated)),
        accuracy=share(tp + tn, len(decided)),
        recall=share(tp, tp + fn),
        precision=share(tp, tp + fp),
        specificity=share(tn, tn + fp),
        kappa=None
        if kappa is None or kappa.kappa is None or kappa.low is None or kappa.high is None
        else Estimate(value=kappa.kappa, low=kappa.low, high=kappa.high),
    )


def figures(items: Sequence[Item], classes: tuple[str, str]) -> JudgeFigures:
    def joined(part: Sequence[Item]) -> LabelAgreement:
        return agreement([(item.label, item.verdict) for item in part], classes)

    swapped = [item for item in items if len(item.verdicts) == 2]
    orders = {
        name: agreement([(item.label, item.verdicts[order]) for item in swapped], classes)
        for order, name in enumerate(("original", "swapped") if swapped else ())
    }
    measured = [item for item in items if item.lengths and item.verdict in classes]
    return JudgeFigures(
        **dict(joined(items)),
        length_bias=_longer_chosen(measured) if set(classes) == set(SIDES) else _lean(measured, classes[0]),
        position=position([item.verdicts for item in swapped]) if swapped else None,
        orders=orders,
        slices=by_slice(items, joined),
    )


class _Sliced(Protocol):
    @property
    def slices(self) -> tuple[str, ...]: ...


S = TypeVar("S", bound=_Sliced)


def by_slice(items: Sequence[S], measure: Callable[[Sequence[S]], Any]) -> dict[str, Any]:
    """The largest slices, by name. One that holds every item says nothing new."""
    members = defaultdict(list)
    for item in items:
        for name in dict.fromkeys(item.slices):
            members[name].append(item)
    parts = [name for name in members if len(members[name]) < len(items)]
    largest = sorted(parts, key=lambda name: (-len(members[name]), name))[:_MOST_SLICES]
    return {name: measure(members[name]) for name in sorted(largest)}


def position(pairs: Sequence[tuple[str, ...]]) -> PositionBias:
    valid = [pair for pair in pairs if INVALID not in pair]
    first, second = valid.count(SIDES), valid.count(SIDES[::-1])
    chose = sum(set(pair) <= set(SIDES) for pair in valid)
    chosen = share(chose + first - second, 2 * chose)
    if lean := difference(chose, first, second):
        chosen = chosen.model_copy(update={"low": (1 + lean.low) / 2, "high": (1 + lean.high) / 2})
    return PositionBias(
        consistent=share(sum(one == other for one, other in valid), len(valid)),
        always_first=first,
        always_second=second,
        first_chosen=chosen,
    )


def _longer_chosen(items: Sequence[Item]) -> Estimate | None:
    unequal = [item for item in items if len(set(item.lengths)) == 2]
    wrong = [item for item in unequal if item.verdict != item.label]
    longer = sum(item.verdict == SIDES[item.lengths[1] > item.lengths[0]] for item in wrong)
    return difference(len(unequal), longer, len(wrong) - longer)


def _lean(items: Sequence[Item], positive: str) -> Estimate | None:
    def lean(half: Sequence[Item]) -> Estimate | None:
        wrong = [item.verdict == positive for item in half if item.verdict != item.label]
        return difference(len(half), sum(wrong), len(wrong) - sum(wrong))

    lengths = sorted(item.lengths for item in items)
    # Equal lengths stay together, on whichever side leaves both halves something.
    cut = next((each for each in lengths[len(lengths) // 2 :] if each > lengths[0]), ())
    long, short = (lean([item for item in items if (item.lengths >= cut) == side]) for side in (True, False))
    if not (long and short):
        return None
    return long.minus(short)
