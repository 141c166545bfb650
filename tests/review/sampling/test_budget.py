from hypothesis import given
from hypothesis import strategies as st

from casemill.platform.settings.settings import Settings
from casemill.review.sampling.budget import RECENT_WINDOWS, Spent, window_budgets
from tests.support.harness import running
from tests.support.sampled_traffic import frames, imported, requests


def day_by_day(sizes):
    spent = []
    for size in sizes:
        [count] = window_budgets(200, [size], spent[-RECENT_WINDOWS:])
        spent.append(Spent(size, 200 - count))
    return [200 - each.saved for each in spent]


def test_steady_traffic_and_the_first_windows_draw_the_budget():
    assert day_by_day([9_000, 11_000, 10_000] * 10) == [200] * 30
    assert day_by_day([9_000, 500, 90_000, 300]) == [200] * 4


def test_a_surge_borrows_and_the_next_windows_repay():
    drawn = day_by_day([10_000] * 20 + [20_000] + [10_000] * 20)
    assert drawn[20] > 370
    assert 180 < drawn[21] < drawn[-1] < 200


@given(st.lists(st.integers(1, 1000) | st.integers(1, 1_000_000), min_size=1, max_size=70))
def test_windows_stay_near_their_budgets_in_all(sizes):
    drawn = day_by_day(sizes)
    assert all(40 <= count <= 800 for count in drawn)
    for last, count in enumerate(drawn):
        recent = drawn[max(last - RECENT_WINDOWS, 0) : last + 1]
        assert count <= 200 or sum(recent) <= 200 * (len(recent) + 2)
    assert sum(window_budgets(200, sizes, [])) <= 200 * len(sizes)


def test_draws_follow_the_size_of_windows_and_late_requests_their_windows_rate(tmp_path):
    sizes = (100, 100, 200, 200, 400)
    with running(Settings(data_dir=tmp_path, sampling={"budget": 20})) as casemill:
        now = casemill.clock()
        imported(casemill, *(requests(f"r{day}-", size, day=day) for day, size in enumerate(sizes)))
        imported(casemill, requests("late", 25), requests("undated", 30, started_at=now, arrived_at=now))
        found = [(frame["population"], frame["drawn"]) for frame in reversed(frames(casemill))]
    assert found == [(100, 10), (25, 2), (100, 10), (200, 20), (200, 20), (400, 40), (30, 20)]
