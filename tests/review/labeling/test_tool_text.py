import pytest

from casemill.review.labeling.tool_text import readable
from casemill_contracts.chat import Message


def test_escaped_chinese_in_a_call_and_its_result_can_be_read():
    call = Message(
        role="assistant", tool_calls=[{"function": {"name": "f", "arguments": '{"to":"\\u5317"}'}}]
    )
    result = Message(role="tool", content='{"city": "\\u5317", "stops": [1, 2]}')

    assert readable(call).tool_calls[0].function.arguments == '{"to": "北"}'
    assert readable(result).content == "city: 北\nstops: [1, 2]"


@pytest.mark.parametrize("text", ["{broken", "[" * 5000 + "]" * 5000, '["\\ud800"]', "12"], ids=len)
def test_arguments_that_cannot_be_laid_out_are_shown_as_they_are(text):
    message = Message(role="assistant", tool_calls=[{"function": {"name": "f", "arguments": text}}])

    assert readable(message) == message
