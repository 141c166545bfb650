from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats

from casemill.lib.stats.clustered import Moments
from casemill.lib.stats.intervals import clopper_pearson
from casemill_contracts.estimate import Estimate


def test_a_mean_of_single_observations_has_students_interval():
    values = np.random.default_rng(1).normal(100, 5, 30)
    assert astuple(Moments.of((1, value) for value in values).mean())[1:] == pytest.approx(
        tuple(stats.ttest_1samp(values, 0).confidence_interval())
    )


def test_more_requests_in_each_session_leave_a_rates_interval_as_it_was():
    assert astuple(Moments.of([(9, 0)] * 50).rate())[1:] == pytest.approx(clopper_pearson(0, 50))
    mixed = [(1, 1)] * 5 + [(1, 0)] * 45
    assert astuple(Moments.of((9 * x, 9 * y) for x, y in mixed).rate()) == pytest.approx(
        astuple(Moments.of(mixed).rate())
    )


def test_too_few_groups_give_no_figure():
    assert (Moments.of([]).rate(), Moments.of([(1, 5)] * 9).mean()) == (None, None)


def test_equal_versions_rarely_differ_although_sessions_are_alike_inside():
    random = np.random.default_rng(2)

    def version():
        sizes = random.geometric(0.2, 200)
        return Moments.of(zip(sizes, sizes * (random.random(200) < 0.1), strict=True)).rate()

    differences = [version().minus(version()) for _ in range(400)]
    assert sum(not each.low <= 0 <= each.high for each in differences) <= 20


def test_a_difference_combines_the_two_intervals():
    assert astuple(Estimate(10, 7, 14).minus(Estimate(5, 2, 9))) == pytest.approx((5, 0, 10))


def test_many_failures_against_one_is_a_clear_difference():
    many, one = Moments(173, 664, 59, 3358, 389, 165), Moments(43, 171, 1, 781, 3, 1)
    assert 0 < many.rate_less(one).low == -one.rate_less(many).high
    none = Moments.of([(4, 0)] * 40)
    assert none.rate_less(none).low < 0 < none.rate_less(none).high
