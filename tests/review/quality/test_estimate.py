from dataclasses import astuple

import pytest
from scipy.stats import binomtest

from casemill.lib.stats.stratified import UNKNOWN, Part, combine, effective
from casemill_contracts.estimate import Estimate
from tests.support import survey


def test_one_stratum_of_equal_weights_has_the_exact_interval():
    exact = binomtest(4, 20).proportion_ci()
    rate = combine([Part(1000, effective([(50, n < 4) for n in range(20)]).exact())])
    assert astuple(rate) == pytest.approx((0.2, exact.low, exact.high))


def test_failures_on_heavy_weights_widen_the_interval_more_than_on_light_ones():
    light, heavy = [(1, True)] * 90, [(10, True)] * 9
    on_heavy = effective([*light, *[(1, True)] * 10, *heavy, (10, False)]).exact()
    on_light = effective([*light, *[(1, False)] * 10, *heavy, (10, True)]).exact()
    assert on_heavy.value == on_light.value == 0.95
    assert on_heavy.low < on_light.low


def test_distances_to_the_parts_bounds_add_in_quadrature():
    rate = combine([Part(1, Estimate(0.5, 0.2, 0.56)), Part(1, Estimate(0.7, 0.3, 0.78))])
    assert astuple(rate) == pytest.approx((0.6, 0.35, 0.65))


def test_what_was_not_observed_widens_the_interval_by_its_whole_share():
    known = Estimate(0.9, 0.8, 0.95)
    assert astuple(combine([Part(80, known), Part(20, UNKNOWN)])) == pytest.approx((0.9, 0.64, 0.96))
    assert astuple(combine([Part(100, known, unseen=20)])) == pytest.approx((0.9, 0.64, 0.96))
    assert astuple(combine([Part(20, known), Part(80, UNKNOWN)])) == pytest.approx((None, 0.16, 0.99))
    assert combine([]) == UNKNOWN


@pytest.mark.parametrize("done", [1.0, 0.5])
def test_simulated_estimate_is_unbiased_and_its_interval_covers(done):
    found = survey.daily(survey.FLAGGED, 300, done=done)
    assert abs(found.bias) < 0.004
    assert found.coverage > 0.93


def test_pooling_thirty_windows_narrows_the_interval_as_their_labels_should():
    overall, model = survey.monthly(5, uneven=False)
    assert overall.width < 0.022
    assert overall.width < model.width < 0.05
    assert abs(overall.bias) < 0.006
