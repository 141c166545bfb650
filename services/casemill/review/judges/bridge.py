"""A bridge: how scores move from one version of a judge to another, on the same texts."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from casemill.lib.stats.judge_figures import INVALID, UNSURE, agreement, by_slice, difference, share
from casemill.review.judges import subjects
from casemill.review.judges.calibration import CLASSES
from casemill.review.judges.running_job import RunningJob
from casemill_contracts.api.judge_reports import BridgeReport, Shift

_VERDICTS = (*CLASSES, UNSURE, INVALID)


class VerdictPair(NamedTuple):
    before: str
    after: str
    label: str = ""
    slices: tuple[str, ...] = ()


def bridge(work: RunningJob) -> BridgeReport:
    job = work.job
    texts = subjects.labelled(work.store, job.source, job.most)
    texts += subjects.unlabelled(work.store, texts, job.most - len(texts))
    scores = []
    for text, old, new in zip(
        texts, work.score(job.earlier_id, texts), work.score(job.judge_id, texts), strict=True
    ):
        if not new.by_rule:
            scores.append(
                VerdictPair(old.verdict, new.verdict, text.label.label if text.label else "", text.slices)
            )
            work.note(text, new.verdict, old.verdict, new.grades)
    moves, labelled = Counter(each[:2] for each in scores), [each for each in scores if each.label]
    return BridgeReport(
        **dict(_shift(scores)),
        items=len(scores),
        moves={before: {after: moves[before, after] for after in _VERDICTS} for before in _VERDICTS},
        against_labels={
            side: agreement([(each.label, getattr(each, side)) for each in labelled], CLASSES)
            for side in (("before", "after") if labelled else ())
        },
        slices=by_slice(scores, _shift),
    )


def _shift(scores: Sequence[VerdictPair]) -> Shift:
    moves = Counter(each[:2] for each in scores if each.before in CLASSES and each.after in CLASSES)
    kept, gain, loss = moves["pass", "pass"], moves["fail", "pass"], moves["pass", "fail"]
    both = moves.total()
    return Shift(
        before=share(kept + loss, both), after=share(kept + gain, both), change=difference(both, gain, loss)
    )
