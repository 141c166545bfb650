"""Simulated labels and a simulated judge, put through the product's own quality estimate."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from casemill.review.judges.tables.scores import Judged, Scores
from casemill.review.labeling.random_order import Drawn
from casemill.review.quality.estimate import OVERALL, estimate
from casemill.review.sampling.allocation import allocate
from casemill.review.sampling.members import Cell
from casemill.review.sampling.tables.frames import FrameRow
from tests.support.survey import Kind, score


class Judge(NamedTuple):
    """The chances that it passes a failure, fails a pass, and gives no verdict."""

    too_kind: float
    too_harsh: float
    unsure: float = 0.0


FAIR = Judge(0.1, 0.1)
LENIENT = Judge(0.4, 0.0)
HARSH = Judge(0.0, 0.4 / 3)
PLAIN = (Kind("control", 1.0, 0.25),)


def survey(random, judge, labels, kinds, windows, requests, share):
    frames, draws, scores, verdicts, passes = [], [], [], {}, 0
    for day in range(windows):
        cells = [Cell(kind.signal, kind.model, round(kind.share * requests)) for kind in kinds]
        strata = allocate(cells, labels, 10, {})
        start = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=day)
        frames.append(FrameRow.model_construct(frame_id=str(day), window_start=start, strata=strata))
        for stratum in strata:
            own = [(k, c.requests) for k, c in zip(kinds, cells, strict=True) if k.signal in stratum.signals]
            good = sum(random.binomial(count, 1 - kind.failure) for kind, count in own)
            passes += good
            judged = max(stratum.drawn, round(share * stratum.population))
            seen = random.permutation(judged) < random.hypergeometric(good, stratum.population - good, judged)
            draws += [
                Drawn(str(day), stratum.name, 0, bool(seen[i]), sample_id=f"{day} {stratum.name} {i}")
                for i in range(stratum.drawn)
            ]
            if judge:
                said = seen ^ (random.random(len(seen)) < np.where(seen, judge.too_harsh, judge.too_kind))
                # It is unsure of failures three times as often, so what it leaves out is not typical.
                sure = random.random(len(seen)) >= judge.unsure * np.where(seen, 1, 3)
                scores.append(
                    Scores(OVERALL, str(day), stratum.name, len(seen), sure.sum(), said[sure].sum())
                )
                verdicts |= {f"{day} {stratum.name} {i}": said[i] for i in range(stratum.drawn) if sure[i]}
    found = estimate(frames, draws, (), Judged(scores, verdicts))[OVERALL]
    return passes / found.requests, found


def simulate(judge, labels, runs, kinds=PLAIN, windows=1, requests=20_000, share=0.1):
    random = np.random.default_rng(0)
    return score([survey(random, judge, labels, kinds, windows, requests, share) for _ in range(runs)])
