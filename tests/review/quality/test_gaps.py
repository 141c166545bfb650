"""Labels that stray from the random order, through the estimate."""

import random
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from casemill.review.judges.tables.scores import Judged, Scores
from casemill.review.labeling.random_order import Drawn
from casemill.review.quality.estimate import OVERALL, estimate


def survey(is_labelled, *, seed=0, truth=0.8, frames=1, size=200, judge=False):
    """`is_labelled` gets a draw's rank, whether it passes, and its id."""
    dice, rows, draws, verdicts = random.Random(seed), [], [], {}
    for day in range(frames):
        stratum = SimpleNamespace(name="control", pool="control", risk="", population=100 * size)
        start = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=day)
        rows.append(SimpleNamespace(frame_id=str(day), window_start=start, strata=[stratum]))
        for rank in range(size):
            passes, key = dice.random() < truth, f"{dice.getrandbits(64):016x}"
            verdicts[key] = passes != (dice.random() < 0.1)
            label = passes if is_labelled(rank, passes, key) else None
            draws.append(Drawn(str(day), "control", rank / size, label, "human", sample_id=key))
    scores = [Scores(OVERALL, "0", "control", 5000, 5000, round(5000 * (0.1 + 0.8 * truth)))]
    return estimate(rows, draws, (), Judged(scores, verdicts) if judge else None)[OVERALL]


PICKING = {
    "only failures": lambda rank, passes, key: not passes,
    "only passes": lambda rank, passes, key: passes,
    "the passes of the first half": lambda rank, passes, key: passes and rank < 100,
    "a quarter in order, then only failures": lambda rank, passes, key: rank < 50 or not passes,
    "half of the failures skipped": lambda rank, passes, key: passes or key[-1] < "8",
}


@pytest.mark.parametrize("picking", PICKING)
@pytest.mark.parametrize("traffic", [{}, {"truth": 0.5}, {"judge": True}], ids=str)
def test_the_interval_covers_whatever_was_picked(picking, traffic):
    rates = [survey(PICKING[picking], seed=seed, **traffic).rate for seed in range(60)]

    assert sum(rate.low <= traffic.get("truth", 0.8) <= rate.high for rate in rates) >= 55


def test_picking_failures_from_many_small_frames_is_noticed_too():
    found = survey(PICKING["only failures"], frames=60, size=12)

    assert (found.rate.value, found.rate.high > 0.78) == (None, True)


@pytest.mark.parametrize("picking", ["only failures", "only passes"])
def test_picked_labels_give_no_point_estimate(picking):
    assert survey(PICKING[picking]).rate.value is None


def test_a_few_skips_and_open_leases_widen_a_half_worked_queue_by_their_share():
    whole = survey(lambda rank, *_: rank < 100)
    found = survey(lambda rank, *_: rank < 100 and rank not in (3, 40, 71, 95, 97))

    assert (found.sources.total(), found.gaps, whole.gaps) == (95, 5, 0)
    assert found.rate.value == pytest.approx(whole.rate.value, abs=0.03)
    assert found.rate.high - found.rate.low == pytest.approx(
        whole.rate.high - whole.rate.low + 0.05, abs=0.01
    )


@pytest.mark.parametrize(
    "strays", [[199], range(150, 190)], ids=["one", "another person's half of the sheet"]
)
def test_labels_far_ahead_wait_and_leave_the_interval_as_it_was(strays):
    found = survey(lambda rank, *_: rank < 60 or rank in strays)

    assert (found.rate, found.ahead) == (survey(lambda rank, *_: rank < 60).rate, len(strays))


def test_the_top_of_an_export_in_the_order_of_ids_has_no_gaps():
    found = survey(lambda rank, passes, key: key < "8")

    assert (found.gaps, found.ahead, found.rate.high - found.rate.low < 0.2) == (0, 0, True)
