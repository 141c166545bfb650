import json
from pathlib import Path

import pytest

from casemill.lib.errors import BadInput
from casemill.lib.key import Key
from casemill.lib.text.placeholders import to_types
from casemill.privacy.learned import Learned
from casemill.privacy.redactor import Redactor
from casemill.privacy.rules import Rules
from casemill.privacy.selected import selected

KEY = Key(b"k" * 32)


@pytest.fixture(scope="module")
def redactor():
    return Redactor(KEY, Rules({}, (), ()), Path("unused"))


def learned(*selections, is_name=False, allowed=()):
    words = selected(KEY, selections, is_name=is_name, allowed=allowed)
    return Learned(KEY, ((each, "X") for each in (*words.phrases, *words.variants)))


@pytest.mark.parametrize(
    ("selection", "text", "expected"),
    [
        ("zorvak quilt", "ZORVAK Quilt, zorvak_quilt, ZorvakQuilt; a quilt", "<X>, <X>, <X>; a quilt"),
        ("zorvak", "zorvaks, azorvak, (zorvak's)", "zorvaks, azorvak, (<X>'s)"),
        ("Großkreutz", "GROSSKREUTZ and großkreutz", "<X> and <X>"),
        ("Işıközü", "IŞIKÖZÜ, isikozu, Is\u0327ıko\u0308zu\u0308.", "<X>, <X>, <X>."),
        ("Ζορμπάς", "ο ΖΟΡΜΠΆΣ", "ο <X>"),
        ("胖墩儿", "我是胖墩儿啊，胖 墩儿，不是胖墩", "我是<X>啊，<X>，不是胖墩"),
        ("zorvak", "发给zorvak就行", "发给<X>就行"),
        ("뽀삐맘", "뽀삐맘에게 보내", "<X>에게 보내"),
        ("ज़ोरवाकी", "श्री ज़ोरवाकी को", "श्री <X> को"),
        ("胖墩儿", json.dumps({"to": "\n胖墩儿"}), '{"to": "\\n<X>"}'),
        ("zorvak quilt", "?to=zorvak%20quilt&n=1", "?to=<X>&n=1"),
        ("zorvak quilt", '["zorvak", "quilt"]', '["zorvak", "quilt"]'),
        ("77 41 90", '{"a": 774190, "b": [77, 41, 90]}', '{"a": "<X>", "b": ["<X>", "<X>", "<X>"]}'),
        ("<PERSON_0a1b2c3d> zorvak", "<PERSON_0a1b2c3d> zorvak", "<PERSON> <X>"),
        ("0a1b2c3d", "<PERSON_0a1b2c3d>", "<PERSON>"),
    ],
)
def test_words_are_found_by_their_hash_however_they_are_written(redactor, selection, text, expected):
    assert to_types(redactor.without(learned(selection), text)) == expected


def test_a_name_takes_with_it_those_of_its_parts_that_are_nothing_else(redactor):
    words = learned("Tovrik Zorvak Quilt", is_name=True, allowed=["Tovrik"])
    assert to_types(redactor.without(words, "zorvak, a quilt, and Tovrik")) == "<X>, a quilt, and Tovrik"


@pytest.mark.parametrize(
    "selection",
    ["the", "of the", "Order", "<PERSON_0a1b2c3d>", '": {"', "null", "7", "123", "的", " ", "zq " * 65],
)
def test_a_selection_that_could_only_do_harm_is_refused(selection):
    with pytest.raises(BadInput, match="selection"):
        learned(selection)


def test_words_of_the_dictionary_are_marked_for_the_curator():
    assert [selected(KEY, [each], is_name=True).ordinary for each in ("Will", "zorvak")] == [True, False]


def test_new_words_apply_to_a_text_that_was_seen_before_and_stop_when_they_are_taken_back(redactor):
    text = "the qx7 zorvak lot"
    results = []
    for words in Learned(KEY), learned("qx7 zorvak"), Learned(KEY):
        redactor.learn(words)
        results.append(to_types(redactor.text(text)))
    assert results == [text, "the <X> lot", text]
