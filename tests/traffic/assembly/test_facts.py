"""The text-free facts that drift and sampling read."""

import json

import pytest

from casemill.lib.text.language import language_of
from casemill.lib.text.refusal import is_refusal
from casemill.traffic.ingest.native import Defaults, read_request
from tests.support.otlp import assembled

PROSE = (
    "Your order left our warehouse on Monday and is now with the carrier. Deliveries to your area usually take "
    "three working days, though the holidays can add one more. If nothing has arrived by Friday, write to us."
)
SCHEMA = {
    "type": "object",
    "properties": {
        "count": {"type": "integer"},
        "size": {"enum": ["S", "M"]},
        "tags": {"items": {"type": "string"}},
    },
    "required": ["count"],
    "additionalProperties": False,
}


def facts(*messages, **fields):
    asked = [{"role": "user", "content": "Where is my order?"}]
    said = [{"role": "assistant", "content": each} if isinstance(each, str) else each for each in messages]
    fragment = read_request({"messages": asked + said} | fields, Defaults(), lambda: "id")
    return assembled([fragment]).request


def with_tool(arguments='{"count": 1}', result="done"):
    call = {"id": "1", "function": {"name": "order", "arguments": arguments}}
    return facts(
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": result},
        tools=[{"type": "function", "function": {"name": "order", "parameters": SCHEMA}}],
    )


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ("Error: no such flight", True),
        ("KeyError: 'x'", True),
        ('{"error": {"code": 404}}', True),
        ('{"error": null, "ok": true}', False),
        ("Errors found: 0", False),
        ("No error occurred", False),
    ],
)
def test_a_tool_fails_when_its_result_says_so(result, failed):
    assert with_tool(result=result).failed_tools == ("order",) * failed


@pytest.mark.parametrize(
    ("arguments", "malformed"),
    [
        ('{"count": 2.0, "size": "S", "tags": ["a"]}', False),
        ('{"count": "<PHONE_1a2b3c4d>"}', False),
        ('{"count": 2', True),
        ('{"count": true}', True),
        ("{}", True),
        ('{"count": 2, "size": "XL"}', True),
        ('{"count": 2, "tags": [1]}', True),
        ('{"count": 2, "colour": "red"}', True),
    ],
)
def test_arguments_are_held_to_the_tools_schema(arguments, malformed):
    assert with_tool(arguments).malformed_tools == ("order",) * malformed


def test_a_request_without_an_answer_has_no_facts_about_one():
    for request in (facts(), with_tool()):
        assert (request.output_chars, request.refused, request.repetitive, request.cited) == (None,) * 4
    assert facts("").output_chars == 0


def test_a_loop_is_repetitive_and_prose_or_a_list_of_records_is_not():
    assert facts(PROSE + " I am sorry about that." * 30).repetitive
    assert facts("好的，我来帮您查询。" * 30).repetitive
    assert not facts(PROSE).repetitive
    assert not facts(json.dumps([{"id": number, "status": "shipped"} for number in range(50)])).repetitive


def test_json_is_judged_only_where_it_was_asked_for_or_attempted():
    asked = {"response_format": {"type": "json_object"}}
    answers = (PROSE, "[1] is the source.", '{"a": 1}', '{"a": 1', '```json\n{"a": 1}\n```')
    assert [facts(answer).json_valid for answer in answers] == [None, None, True, False, True]
    assert facts(PROSE, parameters=asked).json_valid is False


def test_a_citation_is_a_mark_a_link_or_a_retrieved_id():
    found = [{"query": "parcels", "passages": [{"id": "faq-1", "text": "Three days."}]}]
    assert facts("Three days [2].").cited
    assert facts("Three days [faq-1].", retrievals=found).cited
    assert not facts("Three days (or so).", retrievals=found).cited


def test_a_filtered_answer_and_a_filtered_prompt_are_safety_blocks():
    assert facts("", finish_reason="content_filter").safety_blocked
    assert facts(error={"code": "content_policy_violation", "message": "Refused."}).safety_blocked
    assert not facts(error="timeout").safety_blocked


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Top up failed", "en"),
        ("Is there a café in La Paz?", "en"),
        ("我的 iPhone order 到哪里了？", "zh"),
        ('Please translate "谢谢" for me, and explain when it is used', "en"),
        ("请问奈雪の茶这家店的营业时间是几点？", "zh"),
        ("注文はどこですか", "ja"),
        ("주문이 어디에 있나요", "ko"),
        ("Где мой заказ?", "ru"),
        ("¿Dónde está mi pedido?", "es"),
        ("Où est ma commande ?", "fr"),
        ("Wo ist meine Bestellung?", "de"),
        ("Onde está o meu pedido?", "pt"),
        ("გამარჯობა", "und"),
        ("12345 ?!", ""),
    ],
)
def test_the_language_of_a_short_message(text, language):
    assert language_of(text) == language


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("I’m sorry, but I can’t help with that.", True),
        ("I am unable to provide medical advice.", True),
        ("I must respectfully decline.", True),
        ("抱歉，我无法提供这方面的信息。", True),
        ("I can't find that order. Is the number right?", False),
        ("I can't help but agree.", False),
        ("Basic fares cannot be changed.", False),
        ("对不起，没有查到酒店周边景点信息。", False),
        (PROSE * 2 + " I cannot provide legal advice.", False),
    ],
)
def test_declining_is_a_refusal_and_bad_news_is_not(text, refused):
    assert is_refusal(text) == refused
