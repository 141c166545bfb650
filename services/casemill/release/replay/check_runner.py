"""Calls a python check's function inside the sandbox. It is run as source, and cannot import Casemill."""

import json
import os
import sys
import traceback
import types
from typing import Any


def outcome(given: dict[str, Any]) -> dict[str, Any]:
    module = sys.modules["check"] = types.ModuleType("check")
    try:
        exec(compile(given["source"], "<check>", "exec"), vars(module))
        returned = getattr(module, given["function"])(given["output"])
    except BaseException as error:
        lines = [
            each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == "<check>"
        ]
        where = f" at line {lines[-1]}" if lines else ""
        return {"fault": f"raised {type(error).__name__}{where}", "reason": str(error)}
    done, reason = returned if isinstance(returned, tuple) and len(returned) == 2 else (returned, "")
    if not isinstance(done, bool):
        return {"fault": f"returned {type(done).__name__}, and not True or False", "reason": ""}
    return {"done": done, "reason": str(reason or "")}


if __name__ == "__main__":
    # What the function prints must not pass for its answer.
    answer = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.write(answer, json.dumps(outcome(json.load(sys.stdin))).encode())
    os._exit(0)
