"""Whether a tool's result says that the tool failed."""

import re

from casemill.lib.bodies.shapes import as_dict

_FAILURE = re.compile(
    r"\W{0,8}(?:(?:an )?error\b|exception\b|traceback \(|[a-z]{1,40}(?:error|exception):|错误)", re.IGNORECASE
)


def is_failure(result: str | None) -> bool:
    text = (result or "").lstrip()
    if not text.startswith(("{", "[")):
        return _FAILURE.match(text) is not None
    fields = as_dict(text) if "rror" in text else {}
    # Google's ADK wraps what is no object.
    if fields.keys() == {"result"} and isinstance(fields["result"], str):
        return is_failure(fields["result"])
    return bool(fields.get("error") or fields.get("isError") or fields.get("status") == "error")
