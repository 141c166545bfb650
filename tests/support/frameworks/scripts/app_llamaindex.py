import asyncio
import sys

from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.llms.openai import OpenAI, OpenAIResponses
from openinference.instrumentation import using_attributes
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

from . import shop

folder, scenario, question = sys.argv[1:]
shop.traced()
LlamaIndexInstrumentor().instrument()


def agent(role, *more):
    usage = {"stream_options": {"include_usage": True}} if "stream" in scenario else {}
    llm = (OpenAIResponses if "responses" in scenario else OpenAI)(model=role.model, additional_kwargs=usage)
    return FunctionAgent(
        name=role.name,
        description=f"The {role.name} desk.",
        system_prompt=role.prompt,
        llm=llm,
        tools=[*role.tools, *more],
        streaming="stream" in scenario,
    )


async def ask_billing(request: str) -> str:
    """Ask the billing desk."""
    return str(await agent(shop.BILLING).run(request))


async def main():
    root = agent(shop.TRIAGE, *([ask_billing] if scenario == "subagent" else []))
    if scenario == "handoff":
        root = AgentWorkflow([root, agent(shop.BILLING)], root_agent=root.name)
    ids = using_attributes(session_id=shop.SESSION, user_id=shop.USER, metadata={"tenant": shop.TENANT})
    with shop.setting(scenario), ids:
        await root.run(question)
    await asyncio.sleep(1)  # the workflow's span ends after its result is given


asyncio.run(main())
