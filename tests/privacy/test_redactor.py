import json
import random
import re
import unicodedata
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from casemill.lib.text.placeholders import PLACEHOLDER, to_types
from casemill.platform.settings.privacy import PrivacySettings
from casemill.privacy.spans import Unredactable
from casemill.privacy.walk import rewritten
from casemill_contracts.chat import Conversation
from casemill_contracts.checks import Expectation
from casemill_contracts.raw import Fragment
from tests.support.hostile import UNITS, hostile_text
from tests.support.privacy import marked_cases, redactor
from tests.support.rows import chat

PERSONAL = [
    "lena@example.org",
    "415-555-0116",
    "4111111111111111",
    "Mr. Pellingham",
    "联系人柏思齐",
    "password is Tr0ub4dor",
]
texts = st.lists(
    st.sampled_from([*PERSONAL, *"\\\"\n\t\b' ,:[{＂", "%22", "\\n", "\\u0041"]) | st.text(max_size=3),
    max_size=6,
).map("".join)
keys = st.sampled_from(["phone", "first_name", "address", "password", "card", "zip", "dob", "note"])
documents = st.recursive(
    texts | st.sampled_from([4155550116, -4111111111111111, 13500000058.0, 78750, 19900405, True, None]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(keys, inner, max_size=3)
        | st.dictionaries(keys, inner, max_size=3).map(json.dumps)
    ),
    max_leaves=8,
)


@given(st.lists(documents, max_size=4), st.booleans(), st.sampled_from([None, 2]))
def test_json_stays_valid(document, ascii_only, indent):
    redacted = json.loads(redactor().text(json.dumps(document, ensure_ascii=ascii_only, indent=indent)))
    assert len(redacted) == len(document)


def test_a_bare_number_becomes_a_string_at_any_depth():
    text = json.dumps({"phone": 4155550116, "cards": [4111111111111111], "note": "see [4111111111111111, 2]"})
    for depth in range(4):
        value = json.loads(to_types(redactor().text(text)))
        for _ in range(depth):
            value = json.loads(value["inner"])
        assert value == {
            "phone": "<PHONE_NUMBER>",
            "cards": ["<CREDIT_CARD>"],
            "note": "see [<CREDIT_CARD>, 2]",
        }
        text = json.dumps({"inner": text})


@pytest.mark.parametrize(
    "spellings",
    [
        [
            "lena@example.org",
            "LENA@Example.org",
            quote(quote("lena@example.org")),
            "lena\\\\u0040example.org",
            "le\u200bna&#64;example.org",
        ],
        ["415-555-0116", "+1 (415) 555-0116", "４１５-５５５-０１１６"],
        ["born April 5, 1990", "born 1990-04-05", "生日1990年4月5日"],
    ],
)
def test_every_spelling_of_a_value_gets_one_placeholder(spellings):
    assert len({PLACEHOLDER.search(redactor().text(text))[0] for text in spellings}) == 1


def test_placeholders_depend_on_the_value_and_the_key():
    one, other = redactor(), redactor("other" * 8)
    assert len({one.text("a@example.org"), one.text("b@example.org"), other.text("a@example.org")}) == 3


@pytest.mark.parametrize("deep", [False, True])
def test_redacting_twice_changes_nothing(deep):
    once = [redactor().text(case["text"], deep) for case in marked_cases("known")]
    assert [redactor().text(text, deep) for text in once] == once


def test_threads_share_a_redactor():
    cases = [case["text"] * 20 for case in marked_cases("known")]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(redactor().text, cases)) == list(map(redactor().text, cases))


def test_hostile_runs_do_not_hide_what_follows_them():
    for unit in UNITS:
        assert "lena@" not in redactor().text(f"{hostile_text(unit, 4000)} and lena@example.org"), unit


def test_ordinary_ids_survive():
    numbers = random.Random(1)
    ids = [
        *(
            "gpt-4o-2024-08-06",
            "claude-sonnet-4-5",
            "Qwen2.5-72B",
            "emma",
            "get_user_details",
            "mark_read_20",
            "v1.2.3.4",
            "客服助手",
        ),
        *("acme-eu", "gpt-oss", "grok-beta", "gemma-it", "lookup-faq", "req-call"),
        *(str(uuid.UUID(int=numbers.getrandbits(128))) for _ in range(2000)),
        *(
            f"{prefix}{numbers.getrandbits(128):032x}"
            for prefix in ("", "resp_", "row-12-")
            for _ in range(1000)
        ),
        *(f"{prefix}{numbers.randrange(10**9)}" for prefix in ("", "req-", "chatcmpl-") for _ in range(300)),
    ]
    assert list(map(redactor().identifier, ids)) == ids


@pytest.mark.parametrize(
    "value",
    [
        "lena@example.org/17",
        "mia_li_3668",
        "13500000058",
        "Mia Pellingham",
        "maria-lopez",
        "user:415-555-0116",
    ],
)
def test_an_id_with_personal_data_is_hashed_once(value):
    stored = redactor().identifier(value)
    assert stored.startswith("h_")
    assert redactor().identifier(stored) == stored


def test_a_user_id_is_hashed_and_leaves_the_text_and_attributes():
    fragment = Fragment(
        kind="request",
        app="shop",
        user_id="u-77201",
        conversation=chat("I am u-77201, not u-772015"),
        attributes={"who": "u-77201"},
    )
    redacted = redactor().model(fragment)
    assert redacted.user_id.startswith("h_")
    assert (
        to_types(redacted.conversation.user_text + redacted.attributes["who"])
        == "I am <USERNAME>, not u-772015<USERNAME>"
    )


def test_a_tool_schema_stays_usable():
    properties = {
        name: {"type": "string", "description": f"The {name}"}
        for name in ("email", "first_name", "dob", "password", "address")
    }
    tool = {
        "name": "update_user",
        "parameters": {"type": "object", "properties": properties, "required": ["email", "dob"]},
    }
    redacted = (
        redactor()
        .model(Conversation(tools=[tool | {"description": "Such as lena@example.org"}]), deep=True)
        .tools[0]
    )
    assert to_types(redacted.pop("description")) == "Such as <EMAIL_ADDRESS>"
    assert redacted == tool
    jsonschema.Draft202012Validator.check_schema(redacted["parameters"])


def test_settings_add_patterns_and_deny_and_allow_phrases():
    custom = redactor(
        patterns={"badge": r"badge (?P<value>\d{4})"},
        deny=["Project Heron"],
        allow=["Mia", "help@example.org"],
    )
    text = "Mia of help@example.org: badge 1234, 关于project heron的事, mia@example.org"
    assert (
        to_types(custom.text(text))
        == "Mia of help@example.org: badge <BADGE>, 关于<DENIED>的事, <EMAIL_ADDRESS>"
    )


def test_a_broken_pattern_is_refused_with_the_settings():
    with pytest.raises(ValidationError, match="not a regular expression"):
        PrivacySettings(patterns={"BADGE": "("})


def test_a_pattern_that_times_out_is_not_skipped(monkeypatch):
    monkeypatch.setattr("casemill.privacy.recognizers.custom._SECONDS", 0.01)
    with pytest.raises(Unredactable, match="SLOW"):
        redactor(patterns={"SLOW": r"(a|aa)+$"}).text("a" * 60 + "!")


@pytest.mark.parametrize(
    "text", ["\x1b[32mMr. Zorv\x1b[0m", json.dumps("\x1b[1;32mMr. Zorv"), "Mr. Zo\u0308rve\u0301"]
)
def test_terminal_colours_and_loose_accents_hide_no_name(text):
    assert re.search(r"Mr\. <PERSON_\w{8}>(?![a-z\u0301])", redactor().text(text))


@pytest.mark.parametrize(
    "name", ["Zoë Tötü-Ruçfüdä", "Nguyễn Thị Hồng", "Андрей Ёлкин", "김민준", "さとう じゅん"]
)
def test_composed_and_decomposed_accents_give_the_same_placeholders(name):
    composed = f'{{"note": "café", "last_name": "{name}"}}'
    decomposed = unicodedata.normalize("NFD", composed)
    texts = (composed, decomposed, json.dumps(json.loads(decomposed)))
    redacted = [json.loads(redactor().text(text)) for text in texts]
    assert len({each["last_name"] for each in redacted}) == 1
    assert set(to_types(redacted[0]["last_name"]).split()) == {"<PERSON>"}
    assert redacted[1]["note"] == "cafe\u0301"


def test_words_from_a_fixed_list_are_never_rewritten():
    expectation = Expectation(
        required=[{"type": "phrase", "text": "handoff"}], outcomes=("answer", "handoff")
    )
    changed = rewritten(expectation, lambda text, _: text.upper())
    assert (changed.required[0].text, changed.outcomes) == ("HANDOFF", ("answer", "handoff"))
