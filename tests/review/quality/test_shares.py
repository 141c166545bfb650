"""The share that fails with each code, and its trend, without a store."""

from dataclasses import astuple

import pytest

from casemill.review.quality.estimate import OVERALL, estimate
from casemill.review.quality.shares import CodeShares
from casemill.review.quality.trends import trends
from casemill_contracts.estimate import Estimate
from tests.support import coded_survey, survey


@pytest.mark.parametrize("skipped", [0, 25], ids=["in order", "with gaps"])
@pytest.mark.parametrize("within", [OVERALL, ("model", "b")], ids=str)
def test_a_code_on_every_failure_mirrors_the_pass_rate(skipped, within):
    traffic = survey.Survey(1)
    for done in 1, 0.3, 1:
        traffic.window(survey.two_models(survey.FLAGGED, worse=1), done=done)
    draws = [
        draw._replace(
            sample_id=f"{n * 7919 % 1009:04}", passed=None if skipped and n % skipped == 3 else draw.passed
        )
        for n, draw in enumerate(traffic.draws)
        if draw.frame_id != "2"  # nobody has begun it
    ]
    sizes = None if within == OVERALL else [size for size in traffic.sizes if size.slice == within]
    rate = estimate(traffic.frames, draws, traffic.sizes)[within].rate

    share = CodeShares(traffic.frames, draws, {draw.sample_id: ["any"] for draw in draws}, sizes).of("any")

    assert astuple(share) == pytest.approx((1 - rate.value, 1 - rate.high, 1 - rate.low))


def test_simulated_shares_are_unbiased_and_their_intervals_cover():
    held, bias = coded_survey.coverage(60, days=2)
    assert (held.mean() > 0.95, held.min() > 0.85) == (True, True)
    assert abs(bias).max() < 0.003


def test_a_change_must_be_larger_where_many_codes_were_looked_at():
    def direction(others, failures=50):
        before = dict.fromkeys(range(others + 1), Estimate(0.05, 0.04, 0.06))
        after = before | {0: Estimate(0.068, 0.058, 0.078)}
        return trends(before, after, dict.fromkeys(before, failures) | {0: 50})[0].direction

    assert (direction(0), direction(50), direction(50, failures=2)) == ("rising", "unclear", "rising")
    assert trends({"a": Estimate(None, 0, 1)}, {"a": Estimate(0.5, 0.4, 0.6)}, {"a": 50}) == {}
