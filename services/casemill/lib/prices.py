"""What a model call cost: by the user's own prices, or else by the price list that `genai-prices` ships."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from casemill_contracts.prices import Price

_DATED = re.compile(r"[-@](?:\d{4}-\d\d-\d\d|\d{8})$")
_ON_BEDROCK = re.compile(r"(?:[a-z-]{2,6}\.)?(?:amazon|anthropic|cohere|deepseek|meta|mistral|openai|qwen)\.")
_SELF_HOSTED = re.compile("ollama|vllm|sglang|llama[._]?cpp|lm_?studio|local")
"""A vendor's price says nothing about its open model on someone's own machines."""


class Cost(NamedTuple):
    usd: float
    source: Literal["settings", "library"]


class Prices:
    def __init__(self, own: Mapping[str, Price] = {}) -> None:
        self._own = {name.lower(): price for name, price in own.items()}
        self.own = lru_cache(maxsize=1024)(self._find_own)

    def cost(
        self, models: Sequence[str], provider: str | None, usage: Mapping[str, Any], at: datetime | None
    ) -> Cost | None:
        """`models` are the names under which one model answered and was asked for. None if it is not known."""
        given, produced = usage["input_tokens"], usage["output_tokens"]
        if produced is None and usage.get("finish_reason") == "content_filter":
            produced = 0
        if given is None or produced is None:
            return None
        cached = min(usage["cached_tokens"] or 0, given)
        written = min(usage["cache_write_tokens"] or 0, given - cached)
        if price := next(filter(None, map(self.own, models)), None):
            return Cost(price.of(given, produced, cached, written), "settings")
        if not models or not (listed := _listed(models[0].lower(), (provider or "").lower())):
            return None
        from genai_prices import Usage

        counts = Usage(
            input_tokens=given,
            output_tokens=produced,
            cache_read_tokens=cached,
            cache_write_tokens=written,
            cache_write_1h_tokens=min(usage.get("hour_cache_write_tokens") or 0, written) or None,
        )
        vendor, model = listed
        tier = usage.get("service_tier")
        context: Any = {"processing" if tier == "batch" else "service_tier": tier} if tier else None
        with suppress(ValueError):
            if usd := model.calc_price(
                counts, vendor, genai_request_timestamp=at, price_context=context
            ).total_price:
                return Cost(float(usd), "library")
        return None

    def _find_own(self, model: str) -> Price | None:
        names = (model := model.lower(), bare := model.rpartition("/")[2], _DATED.sub("", bare))
        patterns = (
            each
            for each in sorted(self._own, key=len, reverse=True)
            if any(fnmatchcase(name, each) for name in (model, bare))
        )
        return next((self._own[name] for name in (*names, *patterns) if name in self._own), None)


@lru_cache(maxsize=1024)
def _listed(model: str, provider: str) -> tuple[Any, Any] | None:
    """The library's provider and model. A trace's provider is often just the SDK, so the name alone comes last."""
    from genai_prices.data_snapshot import get_snapshot  # it takes a while to load

    prefix, _, rest = model.partition("/")
    if _SELF_HOSTED.search(provider) or (rest and _SELF_HOSTED.search(prefix)):
        return None
    attempts = [(provider.removesuffix(".chat").removesuffix(".responses"), model), (prefix, rest)]
    attempts += [("aws", rest or model)] if _ON_BEDROCK.match(rest or model) else []
    for vendor, name in [*(each for each in attempts if all(each)), (None, model.removeprefix("models/"))]:
        with suppress(LookupError):
            return get_snapshot().find_provider_model(name, None, vendor, None)
    return None
