import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from casemill.lib.text import overlap
from casemill.lib.text.words import words
from casemill.review.curation import matching, meaning, passages
from casemill.review.curation.contamination import likeliest
from casemill.review.curation.excerpts import highlighted
from casemill.review.curation.fingerprints import NormalizedText
from tests.support.cases import EDITED_PUZZLE, PUZZLE, QUESTIONS, in_template

NAME = "<PERSON_0a1b2c3d>"


def compare(case, other, *peers):
    hit = matching.compare(NormalizedText(case), NormalizedText(other), [*map(NormalizedText, peers)])
    return hit and (hit.method, hit.blocks)


def test_chinese_is_cut_into_words():
    assert words("Ｍy iPhone的订单, 退款!") == ["my", "iphone", "的", "订单", "退款"]


@given(st.text("abc ", min_size=5, max_size=15), st.text("abc ", min_size=5, max_size=80))
def test_containment_is_that_of_the_best_span(case, document):
    own, other = overlap.shingles(case), overlap.shingles(document)
    width, wanted = int(len(own) * 1.5), set(own)
    best = max(len(wanted & set(other[start : start + width])) for start in range(len(other)))
    assert overlap.containment(np.unique(own), len(own), other).score == best / len(wanted)


def test_words_scattered_over_a_long_document_are_no_match():
    parts = PUZZLE.split()
    scattered = (" lorem ipsum dolor" * 20 + " ").join(" ".join(parts[at : at + 6]) for at in range(0, 40, 4))
    assert compare(PUZZLE, scattered) is None


@pytest.mark.parametrize(
    ("case", "other", "expected"),
    [
        ("ＷＨＥＲＥ is  my card?!", "where is my card", ("hash", True)),
        (f"I am {NAME} {NAME}, hello", "I am <PERSON_ffffffff>, hello", ("hash", True)),
        (f"Please send the money to {NAME}", "Please send the money to Zorvanth Quellix", ("hash", True)),
        (f"我叫{NAME}，想查一下订单", "我叫钱多多，想查一下订单", ("hash", True)),
        (
            f"Please send the money to {NAME}",
            "Please send the money to another country",
            ("containment", False),
        ),
        (f"I am {NAME}", "I am <EMAIL_0a1b2c3d>", None),
        (EDITED_PUZZLE, f"Exercise 4. {PUZZLE} Answer: 36", ("containment", True)),
        ("How do I reset my card's PIN?", f"{PUZZLE} How do I reset my card's PIN?", ("containment", False)),
        (" ".join(f"rule{n}" for n in range(80)) + f" {PUZZLE}", PUZZLE, ("quotation", False)),
        ("my card", "Where is my card and why is it late?", None),
        ("🙂", "🙁", None),
        ("请问这家书店旁边都有哪些咖啡馆？", "请问这家书店旁边都有哪些停车场？", None),
        ("请问这家书店旁边都有些咖啡馆？", "请问这家书店旁边都有哪些咖啡馆？", ("containment", False)),
    ],
)
def test_only_the_same_or_a_long_text_blocks(case, other, expected):
    assert compare(case, other) == expected


def test_a_corpus_of_lookalikes_raises_the_bar_for_a_short_text():
    case, other = "why was my card payment declined today", "why was my card payment declined again"
    assert compare(case, other) == ("near_duplicate", False)
    assert compare(case, other, "why was my card payment declined") is None


def test_a_template_alone_blocks_no_case():
    case, *corpus = map(in_template, QUESTIONS[:6])
    assert compare(case, corpus[0], *corpus) == ("containment", False)
    assert compare(in_template(EDITED_PUZZLE), in_template(PUZZLE), *corpus) == ("containment", True)
    numbered = [f"{PUZZLE} This is problem {number} of sheet {2 * number}." for number in range(6)]
    assert compare(numbered[0], numbered[1], *numbered[1:]) == ("containment", True)


def test_a_dense_corpus_raises_the_bar_for_an_embedding():
    def at(*angles):
        return np.array([[np.cos(angle), np.sin(angle)] for angle in angles], np.float32)

    short = NormalizedText("where is it")
    assert meaning.in_english(short, at(-0.4)[0], at(0, 1.5)).position == 0
    assert meaning.in_english(short, at(-0.4)[0], at(0, 0.3)) is None


@given(st.integers(0, 200), st.integers(20, 900), st.data())
def test_an_edited_copy_shares_a_fingerprint_with_its_document(offset, length, data):
    document = [f"w{number}" for number in range(1200)]
    case = document[offset : offset + length]
    for at in data.draw(st.lists(st.integers(0, length - 1), max_size=4)):
        case[at] = "typo"
    assert (
        NormalizedText(" ".join(case)).sought_fingerprints()
        & NormalizedText(" ".join(document)).stored_fingerprints()
    )


def test_the_excerpt_is_the_matching_part_of_the_original_text():
    document = f"{NAME} {NAME} 写道：第一段。 " * 30 + PUZZLE + " Unrelated ending." * 30
    hit = matching.compare(NormalizedText(PUZZLE), NormalizedText(document))
    assert document[hit.start : hit.end] == PUZZLE.rstrip("?")


@given(st.integers(0, 90_000))
def test_any_probe_lies_whole_in_one_passage(start):
    document = "." * start + "x" * 4500 + "." * (90_000 - start)
    assert any("x" * 4500 in part for part in passages.passages(document))


def test_shared_phrases_are_marked_on_both_sides():
    assert highlighted("Hi, where is it", "WHERE is he") == (
        [("Hi, ", False), ("where is", True), (" it", False)],
        [("WHERE is", True), (" he", False)],
    )


def test_several_ordinary_fingerprints_outvote_rare_ones_shared_by_chance():
    by_chance = [(1, [f"stranger {number}"]) for number in range(20)]
    assert likeliest([*by_chance, *[(100, ["copy"])] * 3], among=1_000_000)[0] == "copy"
