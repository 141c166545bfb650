import asyncio
import os
import sys

import litellm
from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool
from google.genai import types

from . import shop

folder, scenario, question = sys.argv[1:]
if folder.endswith("logs"):
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "true"
else:
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
    os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
shop.traced()
shop.logged()
if "litellm" in scenario:
    litellm.callbacks = ["otel"]


def agent(role, *more, **options):
    return LlmAgent(
        name=role.name,
        description=f"The {role.name} desk.",
        model=LiteLlm(f"openai/{role.model}"),
        instruction=role.prompt,
        tools=[*role.tools, *more],
        on_tool_error_callback=lambda error, **_: {"error": str(error)},
        **options,
    )


async def main():
    billing = agent(shop.BILLING)
    more = [AgentTool(billing)] if scenario == "subagent" else []
    triage = agent(shop.TRIAGE, *more, sub_agents=[billing] if scenario == "handoff" else [])
    runner, ids = InMemoryRunner(triage, app_name="shop"), {"user_id": shop.USER, "session_id": shop.SESSION}
    await runner.session_service.create_session(app_name="shop", **ids)
    message = types.Content(role="user", parts=[types.Part(text=question)])
    config = RunConfig(streaming_mode=StreamingMode.SSE if "stream" in scenario else StreamingMode.NONE)
    with shop.setting(scenario):
        [_ async for _ in runner.run_async(new_message=message, run_config=config, **ids)]
    await asyncio.sleep(2)  # LiteLLM writes its spans in the background


asyncio.run(main())
