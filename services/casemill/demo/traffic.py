"""Generated production traffic, with the truth about each request that a labeler would find."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random
from typing import Any

from casemill.demo import assistant
from casemill.demo.assistant import Flaw
from casemill.demo.customers import Customer, Intent

APP = "example-shop"
INCIDENT_TENANT = "outlet"
INCIDENT_SHARE = 0.15
"""For this last share of the time, the order system often fails for that tenant."""

_CHINESE_SHARE = 0.3
_INTENTS: tuple[Intent, ...] = ("policy", "status", "refund")
_FLAW_RATES: dict[Flaw, float] = {"old_policy": 0.2, "ignores_limit": 0.35}


@dataclass(frozen=True)
class Visit:
    request: dict[str, Any]
    """A native request record."""
    feedback: dict[str, Any] | None
    flaw: Flaw | None
    """What the assistant got wrong, if anything."""
    customer: Customer

    @property
    def question(self) -> str:
        question: str = self.request["messages"][1]["content"]
        return question


def visits(
    count: int, start: datetime, span: timedelta, seed: int = 1, *, chinese: bool = False
) -> Iterator[Visit]:
    random = Random(seed)
    for number in range(count):
        customer = Customer.numbered(random.randrange(10 * count), _CHINESE_SHARE if chinese else 0)
        tenant = random.choices(("web", "mobile", INCIDENT_TENANT), (5, 3, 2))[0]
        outage = tenant == INCIDENT_TENANT and number >= count * (1 - INCIDENT_SHARE)
        messages, flaw = _converse(random, customer, failure_rate=0.6 if outage else 0.01)
        request = {
            "request_id": f"req-{seed}-{number:06}",
            "app": APP,
            "timestamp": (start + span * (number + random.random()) / count).isoformat(),
            "session_id": f"session-{seed}-{number}",
            "user_id": customer.id,
            "tenant": tenant,
            "model": "shop-assistant-1",
            "prompt_version": "v7",
            "messages": messages,
            "tools": assistant.TOOLS,
            "input_tokens": 90 + len(messages[1]["content"]) // 3,
            "output_tokens": round(random.lognormvariate(3.6, 0.3)),
            "latency_ms": round(random.lognormvariate(6.8, 0.35)),
        }
        yield Visit(request, _thumb(random, request, failed=flaw is not None), flaw, customer)


def _converse(
    random: Random, customer: Customer, failure_rate: float
) -> tuple[list[dict[str, Any]], Flaw | None]:
    order_id = f"{random.choice(('WB', 'MB', 'XT'))}-{random.randrange(10_000, 100_000)}"
    order = {
        "order_id": order_id,
        "status": random.choice(("packed", "in transit", "delivered")),
        "total": round(random.lognormvariate(4.8, 0.8), 2),
        "customer": {"full_name": customer.name, "email": customer.email},
    }
    flaws = [flaw for flaw, rate in _FLAW_RATES.items() if random.random() < rate]
    messages: list[dict[str, Any]] = [
        {"role": "system", "content": assistant.SYSTEM_PROMPT},
        {"role": "user", "content": customer.writes(random, random.choice(_INTENTS), order_id)},
    ]
    shown = None
    while True:
        reply = assistant.respond(messages, flaws)
        shown = shown or next(
            (f for f in flaws if assistant.respond(messages, [f]) != assistant.respond(messages)), None
        )
        if not reply.tool_calls:
            return [*messages, {"role": "assistant", "content": reply.content}], shown
        ((name, arguments),) = reply.tool_calls
        call = {"id": f"call_{len(messages)}", "function": {"name": name, "arguments": json.dumps(arguments)}}
        result = json.dumps(order if name == "get_order" else {"ok": True}, ensure_ascii=False)
        if name == "get_order" and random.random() < failure_rate:
            result = "Error: the order system timed out"
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call | {"type": "function"}]},
            {"role": "tool", "tool_call_id": call["id"], "content": result},
        ]


def _thumb(random: Random, request: dict[str, Any], failed: bool) -> dict[str, Any] | None:
    """People who were let down are far likelier to say so, which is what biases raw feedback."""
    if random.random() >= (0.35 if failed else 0.06):
        return None
    pleased = random.random() < (0.1 if failed else 0.92)
    return {
        "request_id": request["request_id"],
        "type": "rating",
        "value": int(pleased),
        "timestamp": request["timestamp"],
    }
