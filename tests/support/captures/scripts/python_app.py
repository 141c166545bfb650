"""python python_app.py pydantic-ai|langfuse|openinference SCENARIO"""

import base64
import json
import os
import sys

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

library, scenario = sys.argv[1:]
BASE = os.environ["BASE_URL"]
ENGINE = {"base_url": f"{BASE}/v1", "api_key": "unused", "max_retries": 0}
QUESTION = "Are you overloaded?" if scenario == "error" else "Where are A-1 and B-2?"
PICTURE = b"not really a picture"
SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
FUNCTION = {"name": "get_order", "description": "Look up an order.", "parameters": SCHEMA}
SETTINGS = {"model": "gpt-4o-mini", "temperature": 0.2}

provider = TracerProvider(resource=Resource({"service.name": "shop"}))
trace.set_tracer_provider(provider)
if library != "langfuse":
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{BASE}/v1/traces")))


def get_order(order_id: str):
    """Look up an order."""
    return {"status": "delivered"} if order_id == "A-1" else "Error: no such order"


def search(question):
    return [{"id": "faq-1", "content": "Parcels take three days.", "score": 0.9}]


def with_chat(client, run_tool):
    content, options = QUESTION, {"tools": [{"type": "function", "function": FUNCTION}]}
    if scenario == "image":
        url = "data:image/png;base64," + base64.b64encode(PICTURE).decode()
        content, options = (
            [{"type": "text", "text": QUESTION}, {"type": "image_url", "image_url": {"url": url}}],
            {},
        )
    messages = [{"role": "system", "content": "Answer briefly."}, {"role": "user", "content": content}]
    while True:
        if scenario == "stream":
            options["stream_options"] = {"include_usage": True}
            with client.chat.completions.stream(messages=messages, **SETTINGS, **options) as stream:
                reply = stream.get_final_completion().choices[0].message
        else:
            reply = (
                client.chat.completions.create(messages=messages, **SETTINGS, **options).choices[0].message
            )
        if not reply.tool_calls:
            return reply.content
        messages = [*messages, reply]
        for call in reply.tool_calls:
            result = as_text(run_tool(**json.loads(call.function.arguments)))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def with_responses(client, run_tool):
    items, tools = [{"role": "user", "content": QUESTION}], [{"type": "function"} | FUNCTION]
    while True:
        response = client.responses.create(
            instructions="Answer briefly.", input=items, tools=tools, **SETTINGS
        )
        if response.output_text:
            return response.output_text
        items = [*items, *(item.model_dump(exclude_none=True) for item in response.output)]
        for call in response.output:
            result = as_text(run_tool(**json.loads(call.arguments)))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


def as_text(result):
    return result if isinstance(result, str) else json.dumps(result)


converse = with_responses if scenario == "responses" else with_chat


def pydantic_ai():
    from openai import AsyncOpenAI
    from pydantic_ai import Agent, BinaryContent
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    Agent.instrument_all()
    kind = OpenAIResponsesModel if scenario == "responses" else OpenAIChatModel
    agent = Agent(
        kind("gpt-4o-mini", provider=OpenAIProvider(openai_client=AsyncOpenAI(**ENGINE))),
        instructions="Answer briefly.",
        tools=[] if scenario == "image" else [get_order],
        model_settings={"temperature": 0.2},
    )
    prompt = [QUESTION, BinaryContent(PICTURE, media_type="image/png")] if scenario == "image" else QUESTION
    ids = {"conversation_id": "session-1", "metadata": {"user_id": "user-1"}}
    if scenario == "stream":
        agent.run_stream_sync(prompt, **ids).get_output()
    else:
        agent.run_sync(prompt, **ids)


def langfuse():
    from langfuse import Langfuse, observe, propagate_attributes
    from langfuse.openai import OpenAI

    Langfuse(public_key="unused", secret_key="unused", base_url=BASE, tracer_provider=provider)

    @observe(as_type="agent")
    def answer(question):
        with propagate_attributes(session_id="session-1", user_id="user-1"):
            observe(as_type="retriever")(search)(question)
            return converse(OpenAI(**ENGINE), observe(as_type="tool")(get_order))

    answer(QUESTION)


def openinference():
    from openai import OpenAI
    from openinference.instrumentation import OITracer, TraceConfig, using_attributes
    from openinference.instrumentation import get_retriever_attributes as retrieved
    from openinference.instrumentation.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument(tracer_provider=provider)
    tracer = OITracer(provider.get_tracer("shop"), TraceConfig())

    @tracer.agent
    def answer(question):
        with tracer.start_as_current_span("search", openinference_span_kind="retriever") as span:
            span.set_input(question)
            span.set_attributes(retrieved(documents=search(question)))
        return converse(OpenAI(**ENGINE), tracer.tool(get_order))

    with using_attributes(session_id="session-1", user_id="user-1"):
        answer(QUESTION)


try:
    {"pydantic-ai": pydantic_ai, "langfuse": langfuse, "openinference": openinference}[library]()
except Exception:
    if scenario != "error":
        raise
provider.force_flush()
