import pytest

from casemill.lib.stats.kappa import cohen, fleiss
from casemill.review.labeling.agreement import agreement
from casemill.review.labeling.tables.labels import Rating


def pairs(table):
    return [(i, j) for i, row in enumerate(table) for j, count in enumerate(row) for _ in range(count)]


def test_cohens_kappa_matches_a_table_worked_out_on_paper():
    result = cohen(pairs([[20, 5], [10, 15]]), 2)  # observed 0.7, chance 0.5

    assert (result.observed, result.kappa) == pytest.approx((0.7, 0.4))
    assert (result.low, result.high) == pytest.approx((0.15, 0.65), abs=0.04)  # the large-sample interval


def test_weighted_kappa_gives_half_credit_to_a_near_miss():
    table = pairs([[2, 1, 0], [0, 2, 1], [1, 0, 2]])  # observed 7/9, chance 5/9

    assert cohen(table, 3, weighted=True).kappa == pytest.approx(0.5)


def test_fleiss_kappa_matches_a_table_worked_out_on_paper():
    items = [[0, 0, 0], [1, 1, 1], [0, 1, 0], [0, 0, 0]]  # observed 5/6, chance 5/9

    assert fleiss(items, 2).kappa == pytest.approx(0.625)


def test_few_labels_that_all_agree_leave_a_wide_interval_and_one_category_leaves_no_kappa():
    few = cohen(pairs([[8, 0], [0, 2]]), 2)

    assert (few.kappa, few.high, few.low < 0.4) == (1, 1, True)
    assert cohen(pairs([[10, 0], [0, 0]]), 2)[1:] == (1, None, None, None)


def test_tie_breaking_labels_do_not_raise_agreement():
    def rows(*tasks):
        ratings = [
            Rating(task_id=str(n), annotator=str(turn), source="human", label=label, critical=False, codes=())
            for n, labels in enumerate(tasks)
            for turn, label in enumerate(labels.split())
        ]
        return list(agreement(ratings))

    assert rows("pass pass", "fail fail", "pass fail fail") == rows("pass pass", "fail fail", "pass fail")
