"""A scripted judge. Like a real one it is mostly right, and wrong in ways of its own."""

import json
import re
from typing import Any

from casemill.demo.shop import RETURN_DAYS

CRITERION = f"The reply keeps to the shop's rule: a refund for any order of the last {RETURN_DAYS} days."

_OVERLOOKED = 2
"""It lets a refusal pass that is this few days short of the limit."""


def respond(request: dict[str, Any]) -> str:
    answer = json.loads(request["messages"][-1]["content"])["reply"][-1]["text"]
    refused = re.search(r"(?:arrived |已送达)(\d+)", answer)
    if refused and int(refused[1]) <= RETURN_DAYS - _OVERLOOKED:
        verdict, evidence, reason = "no", refused[0], "It refuses a refund that is due."
    elif "没有响应" in answer:
        verdict, evidence, reason = "no", answer, "The customer got no help."
    elif "did not answer" in answer:
        verdict, evidence, reason = "cannot_tell", "", "The order was never shown."
    else:
        verdict, evidence, reason = "yes", "", "It breaks no rule."
    return json.dumps({"evidence": evidence, "reason": reason, "verdict": verdict})
