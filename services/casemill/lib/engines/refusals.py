"""What an engine's error means: whether to wait, to give the case up, or to end the run."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from casemill.lib.engines.faults import Fault

MAX_ERROR_BYTES = 4096
_MAX_PAUSE_SECONDS = 3600

# An error can quote the conversation, so what ends a run is matched only in a provider's exact words.
_BAD_KEY = re.compile(r"API key not valid\.|API_KEY_INVALID|Incorrect API key provided")
# Not "exceeded your current quota", which Gemini also says of a limit that passes within a minute.
_NO_QUOTA = re.compile(
    r"insufficient_quota|billing_hard_limit|exceeded_current_quota|credit balance is too low to access"
)
_NO_MODEL = re.compile(r"model_not_found|model not exist|invalid_model\b|not a valid model id", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) is too long|maximum model length"
    r"|exceeds the maximum (allowed length|number of tokens)|request too large|too large for model",
    re.IGNORECASE,
)
_DELAY = re.compile(r'(?:"retryDelay":\s*"|(?:try again|retry) in )(?:(\d{1,4})m)?(\d{1,6}(?:\.\d+)?)(ms|s)')


def fault_of(status: int, said: bytes, headers: Mapping[str, str] = {}) -> Fault:
    """`status` is the reply's or, for an error within a reply of status 200, the one that the error names."""
    text = said[:MAX_ERROR_BYTES].decode(errors="replace")
    if status == 400 and "tool_use_failed" in text:  # Groq reports the model's bad call as our mistake
        return Fault("model_failed", "malformed_tool_call", f"HTTP {status}: {text}")
    if status in (401, 403) or _BAD_KEY.search(text):
        # The message is left out, because it often quotes part of the key.
        return Fault("infra_failed", "unauthorized", f"HTTP {status}", fatal=True)
    message = f"HTTP {status}: {text}"
    if status < 400:
        return Fault("infra_failed", "redirected", message, fatal=True)
    if status in (404, 405) or _NO_MODEL.search(text):
        return Fault("infra_failed", "not_found", message, fatal=True)
    if status == 402 or _NO_QUOTA.search(text):
        return Fault("infra_failed", "no_quota", message, fatal=True)
    # This comes as a 429 too, for a prompt above a whole minute's tokens. No wait helps.
    if status == 413 or _TOO_LONG.search(text):
        return Fault("invalid", "context_too_long", message)
    pause = _retry_after(headers) or (_delay_in(text) if status == 429 else 0)
    if status == 429 or pause:
        return Fault("infra_failed", "rate_limited", message, pause=min(pause, _MAX_PAUSE_SECONDS))
    if status in (408, 409) or status >= 500:
        return Fault("infra_failed", "engine_error", message)
    return Fault("invalid", "rejected", message)


def _retry_after(headers: Mapping[str, str]) -> float:
    """Seconds to wait. `Retry-After` holds those, or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if math.isfinite(amount := float(headers.get(name, ""))):
                return max(amount * unit, 0)
    with suppress(ValueError):
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0)
    return 0


def _delay_in(text: str) -> float:
    if not (found := _DELAY.search(text)):
        return 0
    minutes, amount, unit = found.groups()
    return 60 * int(minutes or 0) + float(amount) / (1000 if unit == "ms" else 1)
