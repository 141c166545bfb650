"""How far annotators agree, field by field."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations

from casemill.lib.stats.kappa import Kappa, cohen, fleiss
from casemill.review.labeling.consensus import severity
from casemill.review.labeling.tables.labels import Rating
from casemill_contracts.api.labels import LabelSource
from casemill_contracts.api.team import AnnotatorAgreement

THIN = 30
"""Below this many tasks, a kappa says little."""

Item = Sequence[Rating]
"""The labels of one task, from one source, in the order of their turns."""


def agreement(ratings: Sequence[Rating]) -> Iterator[AnnotatorAgreement]:
    """Each source is reported apart, so that programs' agreement is never taken for people's."""
    by_task = defaultdict(list)
    for rating in ratings:
        by_task[rating.source, rating.task_id].append(rating)
    by_source: dict[LabelSource, list[Item]] = defaultdict(list)
    for (source, _), item in by_task.items():
        if len(item) > 1:
            by_source[source].append(item)
    for source, items in sorted(by_source.items()):
        for field, statistic, annotators, result in (*_overall(items), *_by_pair(items)):
            yield AnnotatorAgreement(
                source=source,
                field=field,
                statistic=statistic,
                annotators=annotators,
                **result._asdict(),
                thin=result.tasks < THIN,
            )


def _overall(items: Sequence[Item]) -> Iterator[tuple[str, str, None, Kappa]]:
    # A third label is mostly given to disputed tasks, so it counts only if every task has one.
    raters = min(map(len, items))
    fields: dict[str, Callable[[Rating], int]] = {"label": _failed, "critical": lambda r: r.critical}
    for code in sorted({code for item in items for rating in item[:raters] for code in rating.codes}):
        fields[f"code:{code}"] = partial(_has_code, code)
    for field, value in fields.items():
        yield field, "cohen", None, cohen([(value(item[0]), value(item[1])) for item in items], 2)
        yield field, "fleiss", None, fleiss([list(map(value, item[:raters])) for item in items], 2)
    pairs = [(severity(item[0]), severity(item[1])) for item in items]
    yield "severity", "weighted", None, cohen(pairs, 3, weighted=True)


def _by_pair(items: Sequence[Item]) -> Iterator[tuple[str, str, tuple[str, str], Kappa]]:
    raters = min(map(len, items))
    pairs = defaultdict(list)
    for item in items:
        for one, other in combinations(sorted(item[:raters], key=lambda rating: rating.annotator), 2):
            pairs[one.annotator, other.annotator].append((_failed(one), _failed(other)))
    for annotators in sorted(pairs):
        yield "label", "cohen", annotators, cohen(pairs[annotators], 2)


def _failed(rating: Rating) -> int:
    return rating.label == "fail"


def _has_code(code: str, rating: Rating) -> int:
    return code in rating.codes
