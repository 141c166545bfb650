"""The leak rate: flags on random samples, weighted as labels are for the pass rate."""

from collections.abc import Sequence, Set

from casemill.platform.db.store import Store
from casemill.review.labeling.public import Drawn, labelled_draws, reached
from casemill.review.quality.public import OVERALL, estimate, in_period
from casemill.review.sampling.public import OF_PERIOD, FrameRow, period, sealed_frames
from casemill.traffic.redaction.public import IN_FORCE
from casemill_contracts.api.leaks import LeakPeriod, LeakRate
from casemill_contracts.api.quality import QualityQuery

_SAMPLES = {
    "undecided": "SELECT sample_id FROM leaks WHERE state = 'flagged'",
    "flagged": f"""SELECT sample_id FROM leaks WHERE state IN {IN_FORCE} UNION ALL SELECT sample_id FROM withdrawals
        WHERE sample_id IN (SELECT subject FROM data_faults WHERE kind = 'privacy_flag')""",
    "cleaned": f"""SELECT sample_id FROM leak_holds
        WHERE in_sample AND leak_id IN (SELECT leak_id FROM leaks WHERE state IN {IN_FORCE})""",
}


def leak_rate(store: Store, wanted: LeakPeriod) -> LeakRate:
    frames = in_period(sealed_frames(store), QualityQuery(**dict(wanted)))
    draws = labelled_draws(store, OF_PERIOD, source="human", **period(frames)) if frames else []
    samples = {name: {row["sample_id"] for row in store.query(sql)} for name, sql in _SAMPLES.items()}
    return rate_of(frames, draws, **samples)


def rate_of(
    frames: Sequence[FrameRow],
    draws: Sequence[Drawn],
    undecided: Set[str],
    flagged: Set[str],
    cleaned: Set[str],
) -> LeakRate:
    """A sample that was `cleaned` of another's words had a leak too, but counts only once somebody has read it.

    Otherwise leaks would count ahead of their turn, and clean samples would not.
    """

    def leaked(draw: Drawn) -> bool | None:
        if draw.sample_id in flagged or draw.sample_id in undecided:
            return True
        return None if draw.passed is None else draw.sample_id in cleaned

    outcomes = [draw._replace(passed=leaked(draw), source="human") for draw in draws]
    found = estimate(frames, outcomes)[OVERALL]
    leaks = {draw.sample_id for part in reached(outcomes).values() for draw in part if draw.passed}
    return LeakRate(
        estimate=found.rate.value,
        low=found.rate.low,
        high=found.rate.high,
        read=found.sources.total(),
        leaks=len(leaks),
        undecided=len(leaks - flagged - cleaned),
        gaps=found.gaps,
        requests=found.covered,
    )
