import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, multinomial

from casemill.lib.stats.paired import INTERVALS, Pairs, effective, exact, holm, mcnemar, tango, total
from casemill.lib.stats.planning import (
    cases_needed,
    chance_to_pass,
    detectable_effect,
    fewest_cases,
    size_warning,
)
from casemill_contracts.policy import Policy

groups = st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(0, 30)).filter(any)
groups = groups.map(lambda counts: Pairs(sum(counts), *counts[:2]))


@pytest.mark.parametrize(
    ("pairs", "by_tango", "by_exact"),
    [
        (Pairs(320, 0, 0), (-0.011862159, 0.011862159), (-0.013600499, 0.013600499)),
        (Pairs(100, 2, 5), (-0.095112857, 0.027483214), (-0.121088341, 0.065056377)),
        (Pairs(120, 1, 4), (-0.075520141, 0.016334582), (-0.091072770, 0.044597518)),
        (Pairs(1000, 30, 20), (-0.004000458, 0.024601909), (-0.013197327, 0.033081141)),
    ],
)
def test_intervals_match_their_reference_values(pairs, by_tango, by_exact):
    assert tango(pairs, 0.05) == pytest.approx(by_tango, abs=1e-9)
    assert exact(pairs, 0.05) == pytest.approx(by_exact, abs=1e-9)


@given(st.lists(groups, min_size=1, max_size=20), st.sampled_from(["tango", "exact"]))
def test_grouping_never_narrows_an_interval(some, method):
    grouped, alone = (INTERVALS[method](pairs, 0.05) for pairs in (effective(some), total(some)))
    assert -1 <= grouped.low <= alone.low + 1e-9
    assert alone.low <= total(some).difference <= alone.high
    assert alone.high - 1e-9 <= grouped.high <= 1
    assert 1 - 1e-9 <= effective(some).n <= len(some) + 1e-9


def test_differences_that_lie_in_large_groups_shrink_the_size_further():
    alone = [Pairs(1, 0, 0)] * 199
    spread = effective([Pairs(10, 0, 0), *[Pairs(1, 0, 1)] * 10, *alone[10:]])
    assert effective([Pairs(10, 0, 10), *alone]).n < spread.n / 4


def test_holm_leaves_only_the_first_of_three_significant():
    assert holm([0.045, 0.003, 0.04]) == pytest.approx([0.08, 0.009, 0.08])


@pytest.mark.parametrize(("gain", "loss"), [(0, 6), (3, 11), (9, 2), (4, 4)])
def test_mcnemar_is_the_exact_sign_test(gain, loss):
    assert mcnemar(Pairs(100, gain, loss)) == pytest.approx(binomtest(gain, gain + loss).pvalue)


@pytest.mark.parametrize("method", ["tango", "exact"])
def test_the_fewest_cases_pass_and_one_fewer_do_not(method):
    policy = Policy(interval=method, looks=2)
    fewest = fewest_cases(policy)
    lows = [INTERVALS[method](Pairs(n, 0, 0), 0.025).low for n in (fewest - 1, fewest)]
    assert lows[0] < -0.05 <= lows[1]


@pytest.mark.parametrize("method", ["tango", "exact"])
def test_the_planners_power_is_that_of_the_gates_own_interval(method):
    passing = [
        (gain, loss, 30 - gain - loss)
        for gain in range(31)
        for loss in range(31 - gain)
        if INTERVALS[method](Pairs(30, gain, loss), 0.05).low >= -0.25
    ]
    expected = multinomial.pmf(passing, 30, [0.08, 0.12, 0.8]).sum()
    assert chance_to_pass(Policy(margin=0.25, interval=method), 30, 0.2, -0.04) == pytest.approx(expected)


@pytest.mark.parametrize("discordance", [0.02, 0.1, 0.3])
def test_the_planned_size_gives_the_power_without_waste(discordance):
    size = cases_needed(Policy(), discordance)
    assert 0.8 <= chance_to_pass(Policy(), size, discordance) < 0.9
    assert detectable_effect(Policy(), size, discordance) == pytest.approx(0.05, abs=0.004)


@pytest.mark.parametrize("size", [73, 120, 372, 1000])
@pytest.mark.parametrize("discordance", [0.05, 0.1, 0.3])
def test_a_candidate_at_the_margin_passes_at_most_three_percent_of_the_time(size, discordance):
    assert chance_to_pass(Policy(), size, discordance, -0.05) <= 0.03


def test_no_size_is_planned_for_a_candidate_beyond_the_margin():
    assert cases_needed(Policy(), 0.1, -0.05) is None


def test_the_size_warning_counts_groups():
    assert size_warning(Policy(), [1] * 73) is None
    assert "500 cases, worth 50 independent" in size_warning(Policy(), [10] * 50)
    assert size_warning(Policy(margin=None), [1]) is None
