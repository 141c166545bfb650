import asyncio
import json
import os
import sys

import litellm
from opentelemetry import trace

from . import shop

folder, scenario, question = sys.argv[1:]
if "v2" in scenario:
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
shop.traced()
wait = asyncio.new_event_loop().run_until_complete
litellm.callbacks = ["otel"]
FUNCTIONS = [
    {"name": f.__name__, "description": f.__doc__, "parameters": shop.SCHEMA} for f in shop.TRIAGE.tools
]
SETTINGS = {"model": f"openai/{shop.TRIAGE.model}", "user": shop.USER}


def complete(**options):
    return wait(litellm.acompletion(**options)) if "v2" in scenario else litellm.completion(**options)


def run_tool(arguments):
    wait(asyncio.sleep(1))  # long enough for the call before it to be logged
    try:
        return json.dumps(shop.get_order(**json.loads(arguments)))
    except ConnectionError as error:
        return f"Error: {error}"


def with_chat():
    messages = [{"role": "system", "content": shop.TRIAGE.prompt}, {"role": "user", "content": question}]
    options = SETTINGS | {"tools": [{"type": "function", "function": each} for each in FUNCTIONS]}
    if "stream" in scenario:
        options |= {"stream": True, "stream_options": {"include_usage": True}}
    while True:
        if "stream" in scenario:  # logged on another thread, where each call would start a trace of its own
            options["metadata"] = {"litellm_parent_otel_span": trace.get_current_span()}
        reply = complete(messages=messages, **options)
        message = (
            (litellm.stream_chunk_builder(list(reply)) if "stream" in scenario else reply).choices[0].message
        )
        if not message.tool_calls:
            return
        (call,) = message.tool_calls
        result = {"role": "tool", "tool_call_id": call.id, "content": run_tool(call.function.arguments)}
        messages = [*messages, message.model_dump(exclude_none=True), result]


def with_responses():
    items, tools = (
        [{"role": "user", "content": question}],
        [{"type": "function"} | each for each in FUNCTIONS],
    )
    while True:
        (item,) = litellm.responses(
            input=items, instructions=shop.TRIAGE.prompt, tools=tools, **SETTINGS
        ).output
        if item.type == "message":
            return
        result = {"type": "function_call_output", "call_id": item.call_id, "output": run_tool(item.arguments)}
        items = [*items, item.model_dump(exclude_none=True), result]


with shop.setting(scenario):
    (with_responses if "responses" in scenario else with_chat)()
wait(asyncio.sleep(2))  # LiteLLM writes its spans in the background
