"""Generated production traffic, with the truth about each request that a labeler would find."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random
from typing import Any, get_args

from casemill.demo import assistant, shop
from casemill.demo.customers import Customer, Intent
from casemill.demo.shop import APP, Agent

INCIDENT_TENANT = "outlet"
INCIDENT_SHARE = 0.15
"""For this last share of the time, the order system often fails for that tenant."""

_CHINESE_SHARE = 0.3


@dataclass(frozen=True)
class Turn:
    """One model call, and the tool call that it made, if any."""

    agent: Agent
    reply: dict[str, Any]
    result: dict[str, Any] | None
    model_ms: int
    tool_ms: int
    input_tokens: int
    output_tokens: int

    @property
    def messages(self) -> list[dict[str, Any]]:
        return [self.reply, self.result] if self.result else [self.reply]


@dataclass(frozen=True)
class Visit:
    request: dict[str, Any]
    """A native request record."""
    turns: list[Turn]
    feedback: dict[str, Any] | None
    failed: bool
    """The customer was refused a refund that was due."""
    customer: Customer

    @property
    def question(self) -> str:
        question: str = self.request["messages"][1]["content"]
        return question


def visits(
    count: int,
    start: datetime,
    span: timedelta,
    seed: int = 1,
    *,
    chinese: bool = False,
    canary: str | None = None,
) -> Iterator[Visit]:
    """With `canary`, half of the customers get that prompt, all are asked for a rating, and the outage is over."""
    random = Random(seed)
    for number in range(count):
        customer = Customer.numbered(random.randrange(10 * count), _CHINESE_SHARE if chinese else 0)
        tenant = random.choice(("web", "mobile", INCIDENT_TENANT))
        outage = not canary and tenant == INCIDENT_TENANT and number >= count * (1 - INCIDENT_SHARE)
        version = random.choice((shop.PRODUCTION, canary or shop.PRODUCTION))
        intent, order = random.choice(get_args(Intent)), _order(random)
        question = {"role": "user", "content": customer.writes(random, intent, order["order_id"])}
        is_down = random.random() < (0.6 if outage else 0.01)
        turns = list(_converse(random, question, version, None if is_down else order))
        messages = [message for turn in turns for message in turn.messages]
        is_due = intent == "refund" and not is_down and order["days_since_delivery"] <= shop.RETURN_DAYS
        failed = is_due and not any(message.get("name") == "issue_refund" for message in messages)
        request = {
            "request_id": f"req-{seed}-{number:06}",
            "app": APP,
            "timestamp": (start + span * (number + random.random()) / count).isoformat(),
            "session_id": f"session-{seed}-{number}",
            "user_id": customer.id,
            "tenant": tenant,
            "model": turns[-1].agent.model,
            "prompt_version": version,
            "messages": [{"role": "system", "content": turns[-1].agent.prompt}, question, *messages],
            "tools": turns[-1].agent.tools,
            "input_tokens": sum(turn.input_tokens for turn in turns),
            "output_tokens": sum(turn.output_tokens for turn in turns),
            "latency_ms": sum(turn.model_ms + turn.tool_ms for turn in turns),
        }
        # People who were let down are far likelier to say so, which is what biases raw feedback.
        rates = bool(canary) or random.random() < (0.35 if failed else 0.06)
        yield Visit(
            request, turns, _thumb(random, request, failed, customer) if rates else None, failed, customer
        )


def _order(random: Random) -> dict[str, Any]:
    return {
        "order_id": f"{random.choice(('WB', 'MB', 'XT'))}-{random.randrange(10_000, 100_000)}",
        "status": "delivered",
        "days_since_delivery": random.randrange(1, 45),
    }


def _converse(
    random: Random, question: dict[str, Any], version: str, order: dict[str, Any] | None
) -> Iterator[Turn]:
    """Without an order, looking it up fails."""
    agent, history = shop.TRIAGE, [question]
    while True:
        prompt: Sequence[dict[str, Any]] = [{"role": "system", "content": agent.prompt}, *history]
        said = assistant.respond(prompt)
        reply: dict[str, Any] = {"role": "assistant", "content": said.content}
        result, tool_ms = None, 0
        for name, arguments in said.tool_calls:
            call = {"id": f"call_{len(history)}", "type": "function"}
            reply["tool_calls"] = [call | {"function": {"name": name, "arguments": json.dumps(arguments)}}]
            found = order if name == "get_order" else {"ok": True}
            content = json.dumps(found) if found else "Error: the order system timed out"
            result = {"role": "tool", "tool_call_id": call["id"], "name": name, "content": content}
            tool_ms = 2 if name == assistant.HANDOFF else round(random.lognormvariate(5.2, 0.3))
        read, written = len(json.dumps([prompt, agent.tools])) // 4, len(json.dumps(reply)) // 4
        turn = Turn(agent, reply, result, round(random.lognormvariate(6.3, 0.35)), tool_ms, read, written)
        yield turn
        if not result:
            return
        history += turn.messages
        agent = shop.billing(version) if result["name"] == assistant.HANDOFF else agent


def _thumb(random: Random, request: dict[str, Any], failed: bool, customer: Customer) -> dict[str, Any]:
    pleased = random.random() < (0.1 if failed else 0.92)
    rating = {"type": "rating", "value": int(pleased), "timestamp": request["timestamp"]}
    comment = {"comment": customer.protests(random)} if failed and not pleased else {}
    return {"request_id": request["request_id"], **rating, **comment}
