"""Retrieval, ranking and citation graders, and where a failure is put down to."""

import json

import pytest

from casemill.lib.graders.citations import cited
from casemill.lib.graders.passages import sources
from casemill.lib.graders.verdict import grade
from casemill.release.replay.prompts import with_passages, with_system_prompt
from casemill_contracts.chat import Conversation, Message, Passage, Retrieval
from casemill_contracts.checks import Expectation
from casemill_contracts.outputs import Grade, Output
from tests.support.replay import asks, calls, returns, says

REFUNDS = Passage(id="kb-1", text="Refunds take 5 days.\nSee https://shop.example/refunds for more.")
SHIPPING = Passage(id="kb-2", text="Shipping is free above $50.")
WARRANTY = Passage(id="kb-3", text="保修期为两年。")
EVIDENCE = {"type": "evidence", "ids": ["kb-1"]}
CHECKS = [EVIDENCE, {"type": "phrase", "text": "5 days"}, {"type": "citations"}]


def recording(retrieved, given, answer="Five."):
    prompt = Message(role="system", content="\n".join(f"- {each.text}" for each in given))
    return Conversation(
        messages=[prompt, asks("How long do refunds take?"), says(answer)],
        retrievals=[Retrieval(query="refunds", passages=retrieved)],
    )


def graded(chat, required=CHECKS, judge=None, **more):
    return grade(Output.recorded(chat), Expectation(required=required, **more), chat, judge)


@pytest.mark.parametrize(
    ("retrieved", "given", "answer", "reason"),
    [
        ([SHIPPING, REFUNDS], [REFUNDS, SHIPPING], "5 days [1].", ""),
        ([SHIPPING], [SHIPPING], "I do not know.", "retrieval"),
        ([], [], "5 days [1].", "retrieval"),
        ([SHIPPING, REFUNDS], [SHIPPING], "I do not know.", "ranking"),
        ([REFUNDS], [REFUNDS], "15 days [7].", "generation"),
        ([REFUNDS], [REFUNDS], "5 days.", "citation"),
        ([REFUNDS], [REFUNDS], "5 days [kb-1][kb-9].", "citation"),
        ([REFUNDS, SHIPPING], [REFUNDS, SHIPPING], "5 days [2].", "citation"),
    ],
)
def test_a_failure_is_put_down_to_the_first_stage_that_went_wrong(retrieved, given, answer, reason):
    grading = graded(recording(retrieved, given, answer))
    assert (grading.status, grading.reason) == ("failed" if reason else "passed", reason)


def test_a_wrong_answer_is_not_blamed_on_generation_unless_its_evidence_is_known():
    assert graded(recording([SHIPPING], [SHIPPING], "Never [1]."), CHECKS[1:]).reason == "phrase"


def test_recall_and_precision_count_ids_and_quotes():
    check = {
        "type": "evidence",
        "ids": ["KB-1", "kb-8"],
        "quotes": ["两年", "free above"],
        "min_recall": "50%",
    }
    other = Passage(id="kb-4", text="We open at nine.")
    chat = recording([REFUNDS, other, SHIPPING, WARRANTY], [REFUNDS, other, SHIPPING])
    [found] = graded(chat, [check]).grades
    assert found.passed
    assert found.measures == {"recall": 3 / 4, "given_recall": 2 / 4, "precision": 2 / 3}
    assert [graded(chat, [check | more]).reason for more in ({"top_k": 2}, {"min_precision": 0.7})] == [
        "ranking"
    ] * 2


def test_a_forbidden_passage_fails_if_any_one_is_given():
    outdated = [{"type": "evidence", "ids": ["kb-2", "kb-9"]}]
    chats = recording([REFUNDS, SHIPPING], [REFUNDS, SHIPPING]), recording([REFUNDS, SHIPPING], [REFUNDS])
    assert [graded(chat, [], forbidden=outdated).reason for chat in chats] == ["retrieval", ""]


def test_without_a_known_retrieval_nothing_passes_and_nothing_fails():
    chat = recording([REFUNDS], [REFUNDS], "5 days [1].")
    silent_agent = Output(messages=[says("5 days [1].")], retrievals=())
    grading = grade(silent_agent, Expectation(required=CHECKS), chat)
    assert (grading.status, grading.reason) == ("evaluator_failed", "no_retrieval")


def test_a_reranking_replaces_the_retrieval_that_it_chose_from():
    retrievals = [
        Retrieval(query="a", passages=[SHIPPING, REFUNDS]),
        Retrieval(query="a", passages=[REFUNDS]),
        Retrieval(query="b", passages=[WARRANTY]),
    ]
    found = sources(Output(messages=[], retrievals=retrievals), Conversation())
    assert found == ([SHIPPING, REFUNDS, WARRANTY], [REFUNDS, WARRANTY])


def test_passages_from_a_tool_count_only_for_an_output_that_called_it():
    result = json.dumps([each.text for each in (WARRANTY, REFUNDS)])
    chat = Conversation(
        messages=[asks("Refunds?"), calls("search", query="refunds"), returns(result), says("5 days [2].")],
        history_length=1,
        retrievals=[Retrieval(passages=[REFUNDS, SHIPPING, WARRANTY])],
    )
    assert graded(chat).status == "passed"
    assert (
        grade(Output(messages=[says("5 days [2].")]), Expectation(required=CHECKS), chat).reason
        == "retrieval"
    )


def test_chunks_with_one_long_heading_are_told_apart_and_a_shortened_one_is_found():
    first, second = (Passage(id=name, text="Terms of sale, part one. " * 9 + name) for name in ("a", "b"))
    assert sources(Output(messages=[]), recording([first, second], [second])).given == [second]
    shortened = Passage(text=first.text[:190])
    assert sources(Output(messages=[]), recording([SHIPPING, first], [shortened])).given == [first]


@pytest.mark.parametrize(
    ("answer", "meant"),
    [
        ("Yes[1], and no [^2].", [REFUNDS, SHIPPING]),
        ("Yes [1, 3] [0].", [REFUNDS, None, None]),
        ("Yes [1-2].", [REFUNDS, SHIPPING]),
        ("是的【２】，见［来源：kb-1］。", [SHIPPING, REFUNDS]),
        ("Yes [Doc 2; KB-1] (source: kb-2) [doc1] [kb-77].", [SHIPPING, REFUNDS, SHIPPING, REFUNDS, None]),
        ("[Here](https://shop.example/refunds), [here](https://shop.example/made-up).", [REFUNDS, None]),
        ("Use `a[9]` (2) [sic] [Your Name] [x] [follow-up] in [2024].", []),
    ],
)
def test_citations_are_read_as_models_write_them(answer, meant):
    assert cited(answer, [REFUNDS, SHIPPING]) == meant


def test_faithfulness_is_judged_on_the_passages_that_were_given():
    shown = []

    def judge(check, required, passages):
        shown.append(list(passages))
        return Grade(grader="rubric", check=check.text, passed=False)

    chat = recording([REFUNDS, SHIPPING], [REFUNDS], "5 days, and shipping is free.")
    assert graded(chat, [{"type": "faithful"}]).reason == "ungraded_rubric"
    assert graded(chat, [{"type": "faithful"}], judge).reason == "generation"
    assert shown == [[REFUNDS]]


@pytest.mark.parametrize("check", [{}, {"quotes": ["..."]}, {"ids": ["a"], "min_recal": 1}])
def test_an_evidence_check_that_would_test_nothing_is_refused(check):
    with pytest.raises(ValueError, match="evidence"):
        Expectation(required=[{"type": "evidence"} | check])


def test_a_new_system_prompt_keeps_the_passages_that_the_old_one_held():
    chat = recording([WARRANTY, REFUNDS, SHIPPING], [SHIPPING, REFUNDS])
    assert with_passages(chat.opening, chat, traced=True) == chat.opening
    prompt, _ = with_passages(with_system_prompt(chat.opening, "Be brief."), chat, traced=True)
    assert prompt.content.split("\n\n") == [
        "Be brief.",
        "Retrieved passages:",
        f"[1] (kb-2) {SHIPPING.text}",
        f"[2] (kb-1) {REFUNDS.text}",
    ]
