import asyncio
import sys

from agents import Agent, ModelSettings, Runner, function_tool, set_default_openai_api
from openinference.instrumentation import using_attributes
from openinference.instrumentation.openai import OpenAIInstrumentor
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

from . import shop

folder, scenario, *questions = sys.argv[1:]
shop.traced()
OpenAIAgentsInstrumentor().instrument()  # which replaces the SDK's own exporter
set_default_openai_api("responses" if folder.endswith("responses") else "chat_completions")
if "layers" in scenario:
    OpenAIInstrumentor().instrument()
if "litellm" in scenario:
    import litellm

    litellm.callbacks = ["otel"]


def agent(role):
    return Agent(
        role.name,
        instructions=role.prompt,
        model=f"litellm/openai/{role.model}" if "litellm" in scenario else role.model,
        model_settings=ModelSettings(include_usage=True),
        tools=[function_tool(each) for each in role.tools],
    )


async def main():
    triage, billing, previous = agent(shop.TRIAGE), agent(shop.BILLING), None
    if scenario == "handoff":
        triage.handoffs.append(billing)
    if scenario == "subagent":
        triage.tools.append(billing.as_tool("ask_billing", shop.ASK_BILLING))
    for question in questions:
        with shop.setting(scenario), using_attributes(session_id=shop.SESSION, user_id=shop.USER):
            if "stream" in scenario:
                [_ async for _ in Runner.run_streamed(triage, question).stream_events()]
            else:
                previous = (
                    await Runner.run(triage, question, previous_response_id=previous)
                ).last_response_id
    await asyncio.sleep(2)  # LiteLLM writes its spans in the background


asyncio.run(main())
