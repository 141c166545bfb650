import asyncio
import sys

from agent_framework import Agent, AgentSession, WorkflowBuilder
from agent_framework.observability import configure_otel_providers
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient

from . import shop

folder, scenario, question = sys.argv[1:]
configure_otel_providers(enable_sensitive_data=True)


def agent(role, *more):
    client = (OpenAIChatClient if "responses" in scenario else OpenAIChatCompletionClient)(model=role.model)
    return Agent(client=client, name=role.name, instructions=role.prompt, tools=[*role.tools, *more])


async def main():
    billing = agent(shop.BILLING).as_tool(name="ask_billing", description=shop.ASK_BILLING)
    triage = agent(shop.TRIAGE, *([billing] if scenario == "subagent" else []))
    session = AgentSession(session_id=shop.SESSION)
    with shop.setting(scenario):
        if scenario == "relay":
            workflow = WorkflowBuilder(start_executor=triage).add_edge(triage, agent(shop.BILLING)).build()
            await workflow.run(question)
        elif "stream" in scenario:
            [_ async for _ in triage.run(question, session=session, stream=True)]
        else:
            await triage.run(question, session=session)


asyncio.run(main())
