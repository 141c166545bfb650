import json
import sys

from anthropic import Anthropic

from . import shop

folder, scenario, question = sys.argv[1:]
shop.traced()
if folder.endswith("openllmetry"):
    from opentelemetry.instrumentation.anthropic import AnthropicInstrumentor
else:
    from openinference.instrumentation.anthropic import AnthropicInstrumentor
AnthropicInstrumentor().instrument()

client = Anthropic()
SETTINGS = {
    "model": "claude-haiku-4-5",
    "max_tokens": 500,
    "system": [{"type": "text", "text": shop.TRIAGE.prompt, "cache_control": {"type": "ephemeral"}}],
    "tools": [
        {"name": f.__name__, "description": f.__doc__, "input_schema": shop.SCHEMA} for f in shop.TRIAGE.tools
    ],
}


def reply_to(messages):
    if "stream" not in scenario:
        return client.messages.create(messages=messages, **SETTINGS)
    with client.messages.stream(messages=messages, **SETTINGS) as stream:
        list(stream)
        return stream.get_final_message()


with shop.setting(scenario):
    messages = [{"role": "user", "content": question}]
    while (reply := reply_to(messages)).stop_reason == "tool_use":
        (call,) = reply.content
        result = {"type": "tool_result", "tool_use_id": call.id}
        try:
            result["content"] = json.dumps(shop.get_order(**call.input))
        except ConnectionError as error:
            result |= {"content": str(error), "is_error": True}
        messages = [
            *messages,
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": [result]},
        ]
