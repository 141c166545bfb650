import json
import random

import pytest

from casemill.lib.text.placeholders import PLACEHOLDER, to_types
from casemill.privacy.tagger.network import WEIGHTS
from casemill.privacy.tagger.tagging import Tagger, tagger
from casemill.privacy.tagger.tokens import split
from tests.support.privacy import faults, marked_cases, redactor
from tools.tagger import data
from tools.tagger.measuring import measured
from tools.tagger.training import train


@pytest.mark.parametrize("deep", [False, True])
def test_names_go_as_people_type_them_and_other_rare_words_stay(deep):
    find = redactor().find
    results = {case["text"]: faults(case, find(case["text"], deep)) for case in marked_cases("names")}
    assert {text: result for text, result in results.items() if any(result)} == {}


@pytest.mark.parametrize("deep", [False, True])
def test_redacting_names_twice_changes_nothing(deep):
    once = [redactor().text(case["text"], deep) for case in marked_cases("names")]
    assert [redactor().text(text, deep) for text in once] == once


def test_a_name_has_one_placeholder_in_any_letter_case_and_wherever_it_stands():
    text = redactor().text("Send $40 to Teshawna Brolliard. I said pay teshawna brolliard! (Brolliard)")
    first, last, *again = (match[0] for match in PLACEHOLDER.finditer(text))
    assert again == [first, last, last]


def test_a_name_is_not_cut_out_of_a_longer_word():
    assert to_types(redactor().text("Меня зовут Иван, еду в Иваново")) == "Меня зовут <PERSON>, еду в Иваново"


def test_a_tool_call_loses_only_its_people():
    call = {
        "city": "Florence",
        "cabin": "basic_economy",
        "drug": "Eliquis",
        "tier": "Ruby",
        "repo": "hugo-site",
    }
    redacted = redactor().text(json.dumps(call | {"memo": "rent for delphine okwuosa"}), deep=True)
    assert json.loads(to_types(redacted)) == call | {"memo": "rent for <PERSON> <PERSON>"}


def test_a_long_text_is_read_in_pieces_that_lose_no_name():
    line = "Please send the refund to Teshawna Brolliard today.\n"
    text = line * 2000
    assert [text[start:end] for start, end, _ in tagger().names(text)] == ["Teshawna Brolliard"] * 2000


def test_tokens_tile_any_text():
    chance = random.Random(1)
    for _ in range(300):
        text = (
            "".join(chance.choices("aZ9é'’- .\n\x1a\0王\ud800😀ßİ", k=80)) * chance.randint(0, 2) + "x" * 99
        )
        assert sum(map(len, split(text))) == len(text) + 1


def test_texts_that_are_read_together_have_the_names_that_each_has_alone():
    texts = [case["text"] for name in ("names", "known") for case in marked_cases(name)]
    texts += ["", "Thanks, Mia", "Okafor " * 6000 + "said Teshawna Brolliard", " ".join(texts)]
    random.Random(1).shuffle(texts)
    alone = list(map(tagger().names, texts))
    assert sum(map(bool, alone)) > 10
    assert tagger().names_in(texts) == alone


def test_reading_ahead_changes_no_result():
    texts = [case["text"] for name in ("names", "known") for case in marked_cases(name)]
    texts += [json.dumps(text) for text in texts]
    ahead = redactor()
    ahead.read_ahead(texts)
    assert list(map(ahead.text, texts)) == list(map(redactor().text, texts))


def test_an_erasure_leaves_no_word_in_the_taggers_cache():
    redactor().text("Send it to Teshawna")
    redactor().forget()
    assert not tagger()._encoded


def test_the_weights_are_small_and_carry_their_credit():
    assert WEIGHTS.stat().st_size < 3_000_000
    assert "CC BY 4.0" in WEIGHTS.with_name("CREDITS.md").read_text()


def test_training_is_repeatable_and_learns_from_context():
    chance = random.Random(1)

    def sentences(count):
        words = ("".join(chance.choices("bdgkzaou", k=7)) for _ in range(count))
        return [chance.choice((f"pay «{word}» now", f"install {word} now")) for word in words]

    examples = [(sentence, 1.0) for sentence in sentences(2000)]
    network = train(examples, seed=1)
    assert (network.vectors == train(examples, seed=1).vectors).all()
    report = measured(sentences(50), Tagger(network).names)
    assert "names gone 100.0%" in report
    assert "lose a word 0.0%" in report


def test_no_wording_of_a_held_out_sentence_and_no_name_of_held_out_chat_is_trained_on():
    kept_out = ["please cancel the table for «Ada Zorvik» at nine"]
    others = ["«zorvik» here", "Please cancel the table for «Bo» at nine, ok", "book a room for «Bo»"]
    assert data.apart_from(kept_out, others, is_chat=True) == others[2:]
    assert data.apart_from(kept_out, others, is_chat=False) == others[::2]
    assert data.part_of(kept_out[0]) == data.part_of("Please cancel the table for «Bo» at nine!")
