from hypothesis import given
from hypothesis import strategies as st

from casemill.review.curation.groups import assign, groups
from casemill.review.curation.tables.cases import CaseSummary


def case(case_id, **ties):
    untied = {"session_id": "", "user_id": "", "parent_id": "", "near": ()}
    return CaseSummary.model_construct(case_id=case_id, **untied | ties)


def test_sessions_parents_and_near_duplicates_chain_and_users_tie_only_splits():
    cases = [
        case("a", session_id="s", user_id="u"),
        case("b", session_id="s"),
        case("c", near=("b",)),
        case("d", parent_id="c"),
        case("e", user_id="u"),
        case("f"),
    ]
    as_evidence, for_splits = groups(cases, by_user=False), groups(cases, by_user=True)
    assert [name for name, group in as_evidence.items() if group == as_evidence["a"]] == list("abcd")
    assert [name for name, group in for_splits.items() if group == for_splits["a"]] == list("abcde")
    assert groups(cases[:2], by_user=True)["a"] == for_splits["a"]


@given(st.lists(st.integers(0, 12), max_size=40))
def test_a_group_is_never_divided(numbers):
    group_of = {f"c{at}": f"g{number}" for at, number in enumerate(numbers)}
    splits = assign(group_of, {"holdout": 0.3, "calibration": 0.3}, (), ())
    assert len({(group_of[name], split) for name, split in splits.items()}) == len(set(numbers))


def test_splits_take_their_shares():
    splits = list(
        assign({str(n): str(n) for n in range(2000)}, {"holdout": 0.2, "calibration": 0.1}, (), ()).values()
    )
    assert [round(splits.count(name) / 2000, 1) for name in ("holdout", "calibration", "dev")] == [
        0.2,
        0.1,
        0.7,
    ]


def test_a_case_that_ties_the_holdout_to_seen_cases_is_left_out():
    group_of = {"sealed": "g", "seen": "g", "bridge": "g", "old": "h", "new": "h"}
    splits = assign(group_of, {"holdout": 1}, {"sealed"}, {"seen", "old"})
    assert splits == {"sealed": "holdout", "seen": "dev", "old": "dev", "new": "dev"}
