"""Each case of the snapshot `regression` is a test of the agent with its newest prompt."""

import agent
import pytest
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage


def answer(turn):
    @wrap_tool_call
    def recorded(request, _run_the_real_tool):
        call = request.tool_call
        return ToolMessage(turn.call(call["name"], call["args"]), name=call["name"], tool_call_id=call["id"])

    state = agent.build(agent.NEWEST, [recorded]).invoke({"messages": turn.messages})
    return state["messages"][-1].text


@pytest.mark.casemill("regression", policy="policy.yaml", version=agent.NEWEST)
def test_support(case):
    case.replay(answer)
