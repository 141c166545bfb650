"""A script that stands in for the shop's model, in the demo and in the tutorial.

Like a model, it knows only what it is sent: the days for a return are those that its system prompt gives.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from casemill.demo.engine import Reply

HANDOFF = "transfer_to_billing"

_SAYS = {
    "policy": ("You can return unused items within {days} days.", "未使用的商品可在{days}天内退货。"),
    "status": ("Order {order_id} is {status}.", "订单{order_id}目前的状态是{status}。"),
    "refunded": ("I have refunded order {order_id} in full.", "订单{order_id}已全额退款。"),
    "too_late": (
        "Order {order_id} arrived {age} days ago, and we only refund within {days} days.",
        "订单{order_id}已送达{age}天，我们只受理{days}天内的退款。",
    ),
    "failed": (
        "Our order system did not answer. Please try again shortly.",
        "订单系统暂时没有响应，请稍后再试。",
    ),
}


def respond(messages: Sequence[Mapping[str, Any]]) -> Reply:
    """The next message of whichever agent has the conversation."""
    prompt, asked = (_said_by(role, messages) for role in ("system", "user"))
    window = re.search(r"(\d+) days", prompt)
    days = int(window[1]) if window else None
    called = [call["function"]["name"] for each in messages for call in each.get("tool_calls") or ()]
    is_refund, is_chinese = (bool(re.search(each, asked)) for each in ("(?i)refund|退款", "[\u4e00-\u9fff]"))

    def say(what: str, **facts: object) -> Reply:
        return Reply(_SAYS[what][is_chinese].format(days=days or 365, **facts))

    order_id = re.search(r"[A-Z]{2}-\d{5}", asked)
    if order_id is None:
        return say("policy")
    order = {"order_id": order_id[0]}
    if is_refund and HANDOFF not in called:
        return Reply(tool_calls=[(HANDOFF, {})])
    if "get_order" not in called:
        return Reply(tool_calls=[("get_order", order)])
    if messages[-1]["content"].startswith("Error"):
        return say("failed")
    if called[-1] == "issue_refund":
        return say("refunded", **order)
    found = json.loads(messages[-1]["content"])
    if not is_refund:
        return say("status", status=found["status"], **order)
    if days is not None and found["days_since_delivery"] > days:
        return say("too_late", age=found["days_since_delivery"], **order)
    return Reply(tool_calls=[("issue_refund", order)])


def _said_by(role: str, messages: Sequence[Mapping[str, Any]]) -> str:
    return " ".join(each["content"] for each in messages if each["role"] == role)
