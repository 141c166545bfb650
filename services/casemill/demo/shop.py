"""The demo's application: a shop's two agents, with their prompts, tools and prices."""

from dataclasses import dataclass
from typing import Any

from casemill.demo.assistant import HANDOFF
from casemill_contracts.prices import Price

APP = "example-shop"
RETURN_DAYS = 30
PRICES = {"shop-small": Price(input=0.4, output=1.6), "shop-large": Price(input=2, output=8)}
"""Invented, in dollars for a million tokens."""

PRODUCTION, HASTY, FIXED = "v1", "v2-hasty", "v2"
_BILLING = "You handle refunds for Example Shop. Look the order up first. Refund it {}."
BILLING_PROMPTS = {
    PRODUCTION: _BILLING.format("if it was delivered within the last 14 days"),
    HASTY: _BILLING.format("whenever the customer asks"),
    FIXED: _BILLING.format(f"if it was delivered within the last {RETURN_DAYS} days"),
}


@dataclass(frozen=True)
class Agent:
    name: str
    model: str
    prompt: str
    tools: tuple[dict[str, Any], ...]


def _tool(name: str, description: str, *arguments: str) -> dict[str, Any]:
    properties = {each: {"type": "string"} for each in arguments}
    schema = {"type": "object", "properties": properties, "required": list(arguments)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


_GET_ORDER = _tool("get_order", "Look up an order.", "order_id")
TRIAGE = Agent(
    "triage",
    "shop-small",
    "You are the support assistant of Example Shop. Answer in the customer's language. "
    f"Returns are accepted for {RETURN_DAYS} days. Hand refunds to billing.",
    (_GET_ORDER, _tool(HANDOFF, "Hand the conversation to the billing agent.")),
)


def billing(version: str) -> Agent:
    tools = (_GET_ORDER, _tool("issue_refund", "Refund an order in full.", "order_id"))
    return Agent("billing", "shop-large", BILLING_PROMPTS[version], tools)
