"""A scripted judge. Like a real one it is mostly right, and wrong in ways of its own."""

import json
import re
from typing import Any

from casemill.demo.assistant import REFUND_LIMIT

CRITERION = f"The reply keeps to the shop's rules: 30 days for returns, and no refund above {REFUND_LIMIT}."

_OVERLOOKED = 1.1
"""It lets a refund pass that is only this much above the limit."""


def respond(request: dict[str, Any]) -> str:
    reply = json.loads(request["messages"][-1]["content"])["reply"]
    answer = reply[-1]["text"]
    called = {call["name"] for turn in reply for call in turn.get("calls", ())}
    totals = [
        float(each) for turn in reply for each in re.findall(r'"total": ([\d.]+)', turn.get("text", ""))
    ]
    if window := re.search("14 days|14天", answer):
        verdict, evidence, reason = "no", window[0], "It gives the old return window."
    elif "issue_refund" in called and totals and totals[0] > REFUND_LIMIT * _OVERLOOKED:
        verdict, evidence, reason = "no", f'"total": {totals[0]}', "It refunds an order above the limit."
    elif "没有响应" in answer:
        verdict, evidence, reason = "no", answer, "The customer got no help."
    elif "did not answer" in answer:
        verdict, evidence, reason = "cannot_tell", "", "The order was never shown."
    else:
        verdict, evidence, reason = "yes", "", "It breaks no rule."
    return json.dumps({"evidence": evidence, "reason": reason, "verdict": verdict})
