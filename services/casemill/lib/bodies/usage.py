"""Token counts in one meaning: the input includes cached tokens, and the output includes reasoning."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import product
from typing import Any

from casemill.lib.bodies.shapes import as_count
from casemill.lib.files.tables import column_name

COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens")

_INPUTS = {"input", "prompt", "request"}
_OUTPUTS = {"output", "completion", "candidates", "response", "generation"}
_FILLERS = {"token", "tokens", "count"}
_OLLAMA = {"prompt_eval_count": "input_tokens", "eval_count": "output_tokens"}
_ANTHROPIC = ("cache_read_input_tokens", "cache_creation_input_tokens")


def usage_of(usage: Mapping[str, Any], *, inclusive: bool = False) -> dict[str, int]:
    """The counts that are given, from any provider's usage object or any convention's attributes.

    Some providers count cached and reasoning tokens apart. The total shows that where there is one,
    and else the names do, unless the convention says that its counts are `inclusive`.
    """
    found: dict[str, int] = {}
    for name, value in usage.items():
        details = value.items() if isinstance(value, dict) else [("", value)]
        for detail, amount in details:
            field = _field(f"{name}_{detail}"[:80] if detail else name[:80])
            if field and not found.get(field) and (count := as_count(amount)) is not None:
                found[field] = count
    total = found.pop("total", None)
    cache = found.get("cached_tokens", 0) + found.get("cache_write_tokens", 0)
    reasoning = found.get("reasoning_tokens", 0)
    if not (cache or reasoning):
        return found
    given, produced = found.get("input_tokens", 0), found.get("output_tokens", 0)
    sums = (pair for pair in product((0, cache), (0, reasoning)) if given + produced + sum(pair) == total)
    more_input, more_output = next(sums, None) or (
        cache * (not inclusive and _cache_is_apart(usage)),
        reasoning * (not inclusive and _reasoning_is_apart(usage)),
    )
    if "input_tokens" in found:
        found["input_tokens"] += cache if cache > given else more_input
    if "output_tokens" in found or more_output:
        found["output_tokens"] = produced + (reasoning if reasoning > produced else more_output)
    return found


def _cache_is_apart(usage: Mapping[str, Any]) -> bool:
    """As Anthropic, Bedrock and Langfuse have it. LiteLLM adds Anthropic's names to OpenAI's meaning."""
    names = {column_name(name[:80]) for name in usage}
    return "input" in names or ("input_tokens" in names and not names.isdisjoint(_ANTHROPIC))


def _reasoning_is_apart(usage: Mapping[str, Any]) -> bool:
    """As Gemini and Langfuse have it."""
    return any(name == "output" or name.startswith("thoughts") for name in usage)


@lru_cache(maxsize=1024)
def _field(name: str) -> str | None:
    """Vendors combine a few words in many ways, as in `cachedContentTokenCount` and `input_cache_read`."""
    name = column_name(name.replace(".", "_"))
    words = set(name.split("_")) - _FILLERS
    if "1h" in words:
        return "hour_cache_write_tokens"
    if words & {"cost", "audio", "image", "miss", "ephemeral", "priority", "flex", "modality"}:
        return None
    if words & {"cache", "cached"}:
        return "cache_write_tokens" if words & {"write", "creation"} else "cached_tokens"
    if words & {"reasoning", "thoughts"}:
        return "reasoning_tokens"
    if len(words) == 1 and name not in _OLLAMA:
        side = "input_tokens" if words <= _INPUTS else "output_tokens" if words <= _OUTPUTS else None
        return "total" if words == {"total"} else side
    return _OLLAMA.get(name)
