from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from casemill.review.sampling.allocation import allocate
from casemill.review.sampling.members import Cell
from casemill.review.sampling.tables.frames import FrameRow
from casemill_contracts.api.sampling import RiskScore

SIGNALS = ["control", "good_feedback", "low_rating", "error", "slow", "retry", "vip", "beta"]
SCORES = [
    RiskScore(labels=0, failures=0, base=base, points={})
    for base in ({"control": -30}, {"error": 0, "vip": 0})
]


def plan(sizes, budget=200, history=None, favoured=()):
    cells = [Cell(signal, "m", size) for signal, size in sizes.items()]
    return {stratum.name: stratum for stratum in allocate(cells, budget, 10, history or {}, favoured)}


@given(
    st.dictionaries(
        st.tuples(
            st.sampled_from(SIGNALS), st.sampled_from(["", "a", "b", "c"]), st.sampled_from([-20, 0, 15, 30])
        ),
        st.integers(1, 30) | st.integers(1, 100_000),
    ),
    st.integers(2, 500),
    st.integers(1, 40),
)
def test_every_request_has_a_chance_in_one_stratum_and_the_budget_is_spent_exactly(sizes, budget, floor):
    cells = [Cell(signal, model, size, risk=risk) for (signal, model, risk), size in sizes.items()]

    strata = allocate(cells, budget, floor, {}, ("vip", "beta"), SCORES)

    assert strata == allocate(cells[::-1], budget, floor, {}, ("vip", "beta"), SCORES)
    frame, placed = FrameRow.model_construct(strata=strata), Counter()
    for cell in cells:
        placed[frame.stratum_of(cell.signal, cell.risk, cell.model).name] += cell.requests
    assert placed == {stratum.name: stratum.population for stratum in strata}
    assert not any(stratum.risk for stratum in strata if "vip" in stratum.signals)
    assert len({stratum.name for stratum in strata}) == len(strata)
    assert sum(stratum.population for stratum in strata) == sum(sizes.values())
    assert sum(stratum.drawn for stratum in strata) == min(budget, sum(sizes.values()))
    assert all(min(floor, budget // 2, s.population) <= s.drawn <= s.population for s in strata)


def test_draws_are_proportional_to_size_times_standard_deviation():
    history = {"control": (100_000, 1_000_000), "error": (500_000, 1_000_000)}
    strata = plan({"control": 10_000, "error": 2_000}, history=history)
    assert (strata["control"].drawn, strata["error"].drawn) == (150, 50)


def test_small_signals_share_a_stratum_and_rare_good_feedback_joins_the_control():
    strata = plan({"control": 9_000, "good_feedback": 300, "error": 900, "slow": 50, "retry": 40})
    assert {name: stratum.signals for name, stratum in strata.items()} == {
        "control": ("control", "good_feedback"),
        "error": ("error",),
        "other_signals": ("retry", "slow"),
    }
    assert strata["other_signals"].drawn == 10


def test_lone_small_signal_keeps_its_name():
    assert plan({"control": 9_000, "low_rating": 30})["low_rating"].drawn == 10


def test_low_ratings_stay_apart_unless_they_are_very_rare():
    assert set(plan({"control": 9_000, "low_rating": 100, "slow": 150})) == {"control", "low_rating", "slow"}
    assert set(plan({"control": 9_000, "low_rating": 30, "slow": 150})) == {"control", "other_signals"}


def test_users_stratum_is_merged_only_when_the_floors_do_not_fit():
    sizes = {"control": 9_000, "vip": 20, "slow": 30}
    assert set(plan(sizes, favoured=["vip"])) == {"control", "vip", "slow"}
    assert set(plan(sizes, budget=25, favoured=["vip"])) == {"control", "other_signals"}
