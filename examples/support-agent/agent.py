"""A shop's support agent in LangGraph: triage answers questions, and hands refunds to billing."""

from collections.abc import Sequence
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from model import chat_model

TRIAGE_PROMPT = "You support Example Shop's customers. Returns are free for 30 days. Hand refunds to billing."
BILLING_PROMPTS = {
    path.stem: path.read_text().strip() for path in Path(__file__).parent.glob("prompts/v*.txt")
}
NEWEST = max(BILLING_PROMPTS, key=lambda version: int(version[1:]))


@tool
def get_order(order_id: str) -> dict[str, object]:
    """Look up an order."""
    # An invented order book, in which an id ends in the order's age.
    return {"order_id": order_id, "status": "delivered", "days_since_delivery": int(order_id[-2:])}


@tool
def issue_refund(order_id: str) -> dict[str, object]:
    """Refund an order in full."""
    return {"refunded": order_id}


@tool(return_direct=True)
def transfer_to_billing() -> str:
    """Hand the conversation to the billing agent."""
    return "Billing has the conversation."


def build(version: str, middleware: Sequence[AgentMiddleware] = ()) -> CompiledStateGraph:
    """The two agents, with that version of billing's prompt."""
    graph = StateGraph(MessagesState)
    for name, prompt, tools in (
        ("triage", TRIAGE_PROMPT, [get_order, transfer_to_billing]),
        ("billing", BILLING_PROMPTS[version], [get_order, issue_refund]),
    ):
        graph.add_node(
            create_agent(chat_model(), tools, system_prompt=prompt, middleware=middleware, name=name)
        )
    graph.add_edge(START, "triage")
    graph.add_conditional_edges(
        "triage", lambda state: "billing" if state["messages"][-1].type == "tool" else END
    )
    return graph.compile(name="support")
