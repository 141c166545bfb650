import os
import sys

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langchain_core.tracers.langchain import wait_for_all_tracers
from langchain_openai import ChatOpenAI

from . import shop

folder, scenario, question = sys.argv[1:]
provider = shop.traced(export=not folder.endswith("langfuse"))
config = {
    "configurable": {"thread_id": shop.SESSION},
    "metadata": {"user_id": shop.USER, "tenant": shop.TENANT},
}

if folder.endswith("langsmith"):
    os.environ |= {"LANGSMITH_TRACING": "true", "LANGSMITH_TRACING_MODE": "otel"}
elif folder.endswith("langfuse"):
    from langfuse import Langfuse
    from langfuse.langchain import CallbackHandler

    Langfuse(tracer_provider=provider)
    config["callbacks"] = [CallbackHandler()]
    config["metadata"] |= {"langfuse_session_id": shop.SESSION, "langfuse_user_id": shop.USER}
else:
    from openinference.instrumentation.langchain import LangChainInstrumentor
    from openinference.instrumentation.openai import OpenAIInstrumentor

    LangChainInstrumentor().instrument()
    if "layers" in scenario:
        OpenAIInstrumentor().instrument()


@wrap_tool_call
def report_failure(request, handler):
    try:
        return handler(request)
    except ConnectionError as error:
        return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")


def agent(role, *more):
    model = ChatOpenAI(model=role.model, use_responses_api="responses" in scenario, stream_usage=True)
    middleware = [report_failure] if scenario == "toolerr" else []
    tools = [*role.tools, *more]
    return create_agent(model, tools, system_prompt=role.prompt, name=role.name, middleware=middleware)


@tool(description=shop.ASK_BILLING)
def ask_billing(request: str) -> str:
    return agent(shop.BILLING).invoke({"messages": [("user", request)]})["messages"][-1].text


triage = agent(shop.TRIAGE, *([ask_billing] if scenario == "subagent" else []))
state = {"messages": [{"role": "user", "content": question}]}
with shop.setting(scenario):
    if "stream" in scenario:
        list(triage.stream(state, config, stream_mode="messages"))
    else:
        triage.invoke(state, config)
wait_for_all_tracers()
provider.force_flush()
