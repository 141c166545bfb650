"""From a file's row to a fragment."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casemill.lib.bodies.columns import FIELDS, Columns, kind_of, parse_map
from casemill.lib.bodies.logged import folded
from casemill.lib.bodies.shapes import Unreadable
from casemill.lib.errors import BadInput
from casemill.traffic.ingest.feedback import carried_feedback, read_feedback
from casemill.traffic.ingest.keys import derived_id, fragment_id
from casemill.traffic.ingest.native import Defaults, read_request
from casemill.traffic.ingest.scores import Scales
from tests.support.otlp import KEY, assembled
from tests.traffic.ingest.test_otlp import VALUES

ASKED, SAID = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}
USAGE = {"prompt_tokens": 3, "completion_tokens": 2}
COMPLETION = {"id": "chatcmpl-1", "choices": [{"message": SAID, "finish_reason": "stop"}], "usage": USAGE}
RESPONSE = {
    "object": "response",
    "output": [
        {"type": "reasoning"},
        {"type": "message", **SAID, "content": [{"type": "output_text", "text": "Hello"}]},
    ],
    "usage": {"input_tokens": 3, "output_tokens": 2},
}
ROWS = {
    "native": {"request_id": "7", "messages": [ASKED, SAID], "input_tokens": 3, "output_tokens": 2},
    "spreadsheet": {
        "ID": "7",
        "Prompt": "Hi",
        "Response": "Hello",
        "ContextTokens": "3",
        "GeneratedTokens": "2.0",
    },
    "data frame": {"id": 7.0, "question": "Hi", "answer": "Hello", "error": float("nan"), **USAGE},
    "messages in a cell": {"id": 7, "messages": json.dumps([ASKED, SAID]), "error": "FALSE", "usage": USAGE},
    "logged call": {"id": "7", "request": {"messages": [ASKED]}, "response": COMPLETION},
    "batch file": {"custom_id": "7", "body": {"messages": [ASKED]}, "response": {"body": COMPLETION}},
    "responses api": {"id": "7", "request": {"model": "small", "input": "Hi"}, "response": RESPONSE},
    "sharegpt": {
        "id": "7",
        "conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}],
        **USAGE,
    },
}


def read(row, *pairs):
    fields = folded(Columns(parse_map(pairs)).record(row))
    fragment = read_request(fields, Defaults(), lambda: "derived")
    return fragment, carried_feedback(fields, fragment, Scales())


@pytest.mark.parametrize("form", ROWS)
def test_usual_forms_need_no_map(form):
    fragment, _ = read(ROWS[form])
    assert [message.to_openai() for message in fragment.conversation.messages] == [ASKED, SAID]
    assert (fragment.request_id, fragment.input_tokens, fragment.output_tokens, fragment.error) == (
        "7",
        3,
        2,
        None,
    )


def test_map_names_columns_nested_values_feedback_and_attributes():
    row = {
        "text": "ignored",
        "Query Text": "Hi",
        "meta": {"llm": ["small"]},
        "reward": "1,0",
        "tier": 2,
        "x": 1,
    }
    pairs = ("prompt=query_text", "model=meta.llm.0", "feedback.task_success=reward", "attributes.plan=tier")
    fragment, (feedback,) = read(row, *pairs)
    assert (fragment.conversation.user_text, fragment.model, fragment.attributes) == (
        "Hi",
        "small",
        {"plan": "2"},
    )
    assert (feedback.target, feedback.type, feedback.value) == ("derived", "task_success", 1.0)


def test_an_unknown_field_in_map_is_refused_with_the_known_ones():
    with pytest.raises(BadInput, match="latency_ms"):
        parse_map(["latency=seconds"])


@pytest.mark.parametrize("cell", ["None", "N/A", "-", "null", "[1, 2]", '{"input": "x"}'])
def test_text_stays_text_whatever_it_spells(cell):
    fragment, _ = read({"prompt": cell, "response": cell})
    assert [message.content for message in fragment.conversation.messages] == [cell, cell]


def test_a_row_with_a_value_and_no_content_is_feedback():
    record = Columns({}).record({"Request ID": "7", "Type": "User Rating", "Value": "👎"})
    feedback = read_feedback(record, Defaults(), Scales())
    assert (kind_of(record), feedback.target, feedback.type, feedback.value) == ("feedback", "7", "rating", 0)
    assert kind_of(Columns({}).record({"type": "travel", "score": 3, "messages": [ASKED]})) == "request"


def test_a_column_that_only_has_a_usual_name_can_be_set_aside():
    assert read({"prompt": "Hi", "time": 1.5}, "timestamp=")[0].started_at is None


def test_a_rating_of_unknown_scale_is_not_guessed():
    columns = Columns({})
    record = columns.record({"prompt": "Hi", "rating": 1, "feedback": 1})
    assert (record, list(columns.unused)) == ({"prompt": "Hi"}, ["rating", "feedback"])


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("timeout", "timeout"),
        ("openai.RateLimitError: slow down, Mia", "RateLimitError"),
        (503, "503"),
        (True, "error"),
        ("no account for Mia Li", "error"),
    ],
)
def test_an_errors_kind_is_never_its_message(error, kind):
    assert read({"error": error})[0].error == kind


def test_a_users_name_on_a_message_is_dropped_and_an_agents_is_kept():
    fragment, _ = read({"messages": [ASKED | {"name": "Quillfeather"}, SAID | {"name": "billing"}]})
    assert [message.name for message in fragment.conversation.messages] == [None, "billing"]


def test_anthropics_blocks_become_the_chat_form():
    fragment, _ = read(
        {
            "messages": [
                {
                    "role": "assistant",
                    "content": [{"type": "tool_use", "id": "t", "name": "find", "input": {"q": 1}}],
                },
                {
                    "role": "user",
                    "content": [
                        {"type": "tool_result", "tool_use_id": "t", "content": "no", "is_error": True}
                    ],
                },
            ]
        }
    )
    calling, result = fragment.conversation.messages
    assert (calling.content, calling.tool_calls[0].function.arguments) == (None, '{"q": 1}')
    assert result.to_openai() == {"role": "tool", "content": "Error: no", "tool_call_id": "t"}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"messages": "SECRET"}, "messages"),
        ({"messages": [{"role": "SECRET", "content": "SECRET"}]}, "role"),
        ({"prompt": "Hi", "timestamp": "SECRET"}, "timestamp"),
        ({"prompt": "Hi", "input_tokens": -1}, "input_tokens"),
        ({"prompt": "Hi", "feedback": {"SECRET": 7}}, "declare its scale"),
        ({"SECRET": "SECRET"}, "no messages"),
    ],
)
def test_a_bad_record_names_its_field_and_not_its_value(row, cause):
    with pytest.raises(Unreadable, match=cause) as refusal:
        read(row)
    assert "SECRET" not in str(refusal.value)


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from([*FIELDS, "usage"]), VALUES, max_size=3), st.lists(VALUES, max_size=2))
def test_any_row_is_read_or_refused(row, content):
    with suppress(Unreadable):
        read_feedback({"request_id": "7", "type": "rating", "value": 1} | row, Defaults(), Scales())
    with suppress(Unreadable):
        fragment, _ = read({"messages": [{"role": "user", "content": content}]} | row)
        assert assembled([fragment]).request.request_id


@pytest.mark.parametrize(
    ("row", "request_id", "fragment"),
    [
        ({"input": "Hi", "output": SAID}, "row-1-5de3a152500f", "4d8970"),
        ({"input": [ASKED], "output": "Hello"}, "row-1-d83a7ed2a266", "4d8970"),
        ({"messages": json.dumps([ASKED, SAID]), "usage": {"input": 1}}, "row-1-e5052b44e8a5", "16f728"),
        (
            {
                "system": "S",
                "prompt": "Hi",
                "response": "Hello",
                "cost": 0.1,
                "usage": {"prompt_tokens": 1, "completion_tokens": 2},
            },
            "row-1-0c0ec19f8c18",
            "21be87",
        ),
    ],
)
def test_a_row_has_the_ids_that_format_1_gave_it(row, request_id, fragment):
    record = folded(Columns({}).record(row))
    found = read_request(record, Defaults(), lambda: "x")
    assert (derived_id(KEY, 1, record), fragment_id(KEY, found)[:6]) == (request_id, fragment)
