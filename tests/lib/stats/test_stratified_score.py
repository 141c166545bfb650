import numpy as np
import pytest
from scipy.stats import binom

from casemill.lib.stats.stratified import Effective
from casemill.lib.stats.stratified_score import score_rate


@pytest.mark.parametrize("hits", [0, 1, 10, 50, 99, 100])
def test_one_stratum_has_nearly_the_exact_interval(hits):
    sample = Effective(hits / 100, 100)
    found, exact = score_rate([(7, sample)]), sample.exact()
    assert (found.low, found.high) == pytest.approx((exact.low, exact.high), abs=0.005)


def test_a_heavy_stratum_without_a_hit_still_leaves_room_for_some():
    assert score_rate([(90, Effective(0, 50)), (10, Effective(0.5, 500))]).high > 0.05 + 0.9 * 0.055


@pytest.mark.parametrize("rates", [(0.015, 0.2), (0.04, 0.04), (0.1, 0.01), (0.002, 0.5), (0.97, 0.8)])
def test_interval_covers_whichever_stratum_fails_more(rates):
    sizes, counts, covered = (0.85, 0.15), (110, 40), 0
    chances = np.outer(*(binom.pmf(range(n + 1), n, rate) for n, rate in zip(counts, rates, strict=True)))
    for hits, chance in np.ndenumerate(chances):
        if chance > 1e-5:
            found = score_rate(
                [(s, Effective(k / n, n)) for s, k, n in zip(sizes, hits, counts, strict=True)]
            )
            covered += chance * (found.low <= np.dot(sizes, rates) <= found.high)
    assert 0.95 <= covered < 0.995
