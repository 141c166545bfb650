"""A judge's scores in the quality estimate. `make bench ONLY=judges` runs the same at length."""

import pytest

from tests.support.judged_survey import FAIR, HARSH, LENIENT, Judge, simulate

SMALL = {"requests": 4000, "share": 0.4}


@pytest.mark.parametrize("judge", [FAIR, LENIENT, HARSH])
def test_a_judge_saves_two_labels_in_five_and_its_bias_is_corrected(judge):
    alone, helped = simulate(None, 200, 100, **SMALL), simulate(judge, 120, 400, **SMALL)
    assert helped.width < alone.width
    assert helped.coverage > 0.94
    assert abs(helped.bias) < 0.004


@pytest.mark.parametrize("judge", [Judge(0.5, 0.5), Judge(1, 0), Judge(1, 1)])
def test_a_useless_judge_does_no_harm(judge):
    alone, helped = simulate(None, 200, 100, **SMALL), simulate(judge, 200, 100, **SMALL)
    assert helped.width == pytest.approx(alone.width, rel=0.03)
    assert abs(helped.bias) < 0.01
