from casemill.review.curation.similar_cases import SimilarCases


def states(**by_id):
    return {(case_id, 1): state for case_id, state in by_id.items()}


def test_a_rival_is_sealed_or_accepted_or_an_older_candidate_that_is_still_in():
    known = states(
        old="candidate", out="rejected", held="retired", own="candidate", new="candidate", later="accepted"
    )
    rivals = SimilarCases({1: [case_id for case_id, _ in known]}, known, sealed={"held"})
    assert rivals.likeliest("own", [1, 2], whole=3) == ["held", "later", "old"]
    rivals.rule_out("old")
    assert rivals.likeliest("own", [1, 2], whole=3) == ["held", "later"]
    assert rivals.likeliest("own", [2], whole=3) == []


def test_among_many_of_one_template_every_copy_comes_first_and_then_those_with_the_rarest_words():
    ids = [f"c{number:03}" for number in range(500)]
    index = {1: ids, 2: ids[400:403], 3: ids[402:450], 9: ids[100:110]}
    rivals = SimilarCases(index, states(**dict.fromkeys(ids, "accepted")), sealed=())
    assert rivals.likeliest("new", [1, 2, 3, 9], whole=9) == [*ids[100:110], "c402", "c400", "c401"]
