import json

import pytest

from casemill.lib.text.placeholders import PLACEHOLDER, to_types
from casemill_contracts.base import Contract
from casemill_contracts.chat import Conversation
from casemill_contracts.checks import Expectation
from tests.support.privacy import redactor
from tests.support.rows import chat


class Case(Contract):
    conversation: Conversation
    expectation: Expectation


def after(found, text):
    """The text of a sample, one of whose other spans held `found`."""
    removed = redactor().record(chat(json.dumps(found, ensure_ascii=False))).removed
    return to_types(redactor().record(chat(text), deep=True, removed=removed).model.user_text)


@pytest.mark.parametrize(
    ("found", "text", "expected"),
    [
        ({"first_name": "Zorv"}, "id zorv_q_3668, install zorv", "id <USERNAME>, install <PERSON>"),
        (
            {"first_name": "Mia"},
            "mia_x_3668 flies JFK-MIA, call_9MiaX2, to Miami",
            "<USERNAME> flies JFK-MIA, call_9MiaX2, to Miami",
        ),
        ({"first_name": "Zorv", "last_name": "Qell"}, "see /u/zorvqell", "see /u/<USERNAME>"),
        (
            {"first_name": "May"},
            "May I go on May 5? You may, and May's bag too",
            "May I go on May 5? You may, and <PERSON>'s bag too",
        ),
        (
            {"last_name": "Price"},
            "the price_list has a price for Price",
            "the price_list has a price for <PERSON>",
        ),
        ({"dob": "1990-04-05"}, "April 5, 1990, not 2024-04-05", "<BIRTH_DATE>, not 2024-04-05"),
        (
            {"phone": "415-555-0116"},
            "use 4155550116 for order 4155550117",
            "use <PHONE_NUMBER> for order 4155550117",
        ),
        ({"password": "blue-Heron!"}, "tried blue-Heron! twice", "tried <PASSWORD> twice"),
        ({"address": "9 Zorv, Austin"}, "from 9 zorv to Austin", "from <STREET_ADDRESS> to Austin"),
        ({"姓名": "米粒多"}, "这是米粒多的包", "这是<PERSON>的包"),
    ],
)
def test_a_value_found_in_one_span_is_removed_from_the_others(found, text, expected):
    assert after({}, text) != expected
    assert after(found, text) == expected


def test_traces_hold_no_text():
    (trace,) = redactor().record(chat('{"first_name": "Zorv"}')).removed
    assert "zorv" not in trace.lower()


def test_a_full_name_gives_the_placeholders_of_its_parts():
    redacted = redactor().model(
        chat("I am Mia Zorv", '{"first_name": "mia", "last_name": "Zorv"}'), deep=True
    )
    said, recorded = (PLACEHOLDER.findall(message.content) for message in redacted.messages)
    assert said == recorded
    assert len(said) == 2


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        (
            "What is your date of birth?",
            "5 April 1990, and I fly on 2024-05-20",
            "<BIRTH_DATE>, and I fly on 2024-05-20",
        ),
        ("Which phone should we call?", "Sure, 4155550116", "Sure, <PHONE_NUMBER>"),
        ("May I have your name?", "zorv qell", "<PERSON> <PERSON>"),
        ("请问您的姓名？", "米雪", "<PERSON>"),
        ("May I have your membership number?", "sure, MB-4821-3377", "sure, <CUSTOMER_NUMBER>"),
        ("请提供您的会员卡号", "88291044", "<CUSTOMER_NUMBER>"),
        ("What's your Telegram?", "@velvetfox", "@<USERNAME>"),
        ("What is your order number?", "4155550116", "4155550116"),
    ],
)
def test_a_question_gives_its_answer_away(question, answer, expected):
    assert to_types(redactor().model(chat(question, answer)).messages[1].content) == expected


@pytest.mark.parametrize(
    ("said", "used"),
    [("4821 3377", 48213377), ("MB-4821-3377", "mb48213377"), ("7731", "7731")],
)
def test_a_member_number_has_one_placeholder_in_a_cases_text_and_checks(said, used):
    conversation = chat(f"My member number is {said}, order 884120553", json.dumps({"who": used}))
    check = {"type": "tool_call", "name": "points", "arguments": {"who": used, "order": "884120553"}}
    for earlier in (conversation, redactor().model(conversation, deep=True)):  # new, and stored
        case = Case(conversation=earlier, expectation=Expectation(required=[check]))
        case = redactor().model(case, deep=True)
        question, answer = (each.content for each in case.conversation.messages)
        placeholder = PLACEHOLDER.search(question)[0]
        assert question == f"My member number is {placeholder}, order 884120553"
        assert json.loads(answer) == {"who": placeholder}
        assert case.expectation.required[0].arguments == {"who": placeholder, "order": "884120553"}


def test_a_member_number_that_passes_for_a_phone_number_elsewhere_has_one_placeholder():
    redacted = redactor().model(chat("会员号13912345678", '{"who": "13912345678"}'), deep=True)
    said, used = (PLACEHOLDER.findall(message.content) for message in redacted.messages)
    assert said == used != []


def test_a_reply_keeps_the_number_that_an_older_recording_has_in_the_clear():
    reply = chat(answer='{"member_id": 48213377, "customer_id": "90011223"}').messages[1]
    redacted = redactor().reply(reply, chat("It is 48213377"))
    assert to_types(redacted.content) == '{"member_id": 48213377, "customer_id": "<CUSTOMER_NUMBER>"}'


def test_a_reply_may_capitalise_the_name_that_an_older_recording_has_in_the_clear():
    reply = chat(answer="I paid Maria Lopez.").messages[1]
    assert redactor().model(reply) != reply == redactor().reply(reply, chat("pay maria lopez"))
