"""The signals that drift watches. A cause is listed before its effects, and so leads their alert."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from casemill.lib.formatting.money import dollars
from casemill.traffic.assembly.public import ANY_FRICTION, LOW_SCORE, SAFETY_BLOCK
from casemill.traffic.drift.slices import dimension_of

Kind = Literal["size", "rate", "mix", "count", "never"]
"""A size is averaged on a log scale, a mix is a rate for each category, and a `never` must not happen."""

EXPOSURE = 1e9
"""A count is kept as a rate out of this many chances a window, at which a binomial is a Poisson."""
ANSWERED = "answered"
"""A category of `cost` that is not watched: the answered requests for each one that has a cost."""


class Cell(NamedTuple):
    """One number that is watched. All traffic is the slice "", and the others are `dimension=value`."""

    signal: str
    category: str = ""
    slice: str = ""

    @property
    def dimension(self) -> str:
        return dimension_of(self.slice)


@dataclass(frozen=True)
class Signal:
    name: str
    title: str
    group: str
    kind: Kind
    sql: str = ""
    """A request's size, its hits or its categories; null where the request says nothing."""
    trials: str = "1"
    """SQL for how many chances of a hit a request has."""
    unit: str = ""
    direction: int = 0
    """1 if only a rise is news, -1 if only a fall is."""
    follows: tuple[str, ...] = ()
    """Signals that can move this one."""
    scale: float = 1
    """What the SQL multiplies a size by, since the log scale does not tell sizes below 1 apart."""

    @property
    def trials_sql(self) -> str:
        """For a rate or a size, a request's trials: none if it says nothing."""
        return f"if(({self.sql}) IS NULL, 0, {self.trials})"

    @property
    def total_sql(self) -> str:
        """What it adds to the total of those trials."""
        value = f"ifNull({self.sql}, 0)"
        return f"log1p(greatest({value}, 0))" if self.kind == "size" else f"toFloat64({value})"

    def natural(self, mean: float) -> float:
        """A mean as people know it: a typical size, a share, or a count in a window."""
        if self.kind == "size":
            return max(math.expm1(mean), 0.0) / self.scale
        return max(mean, 0.0) * EXPOSURE if self.kind in ("count", "never") else min(max(mean, 0.0), 1.0)

    def figure(self, value: float) -> str:
        if self.kind in ("rate", "mix"):
            return f"{value:.1%}".replace(".0%", "%")
        if self.name == "cost":
            return dollars(value)
        return f"{value:,.0f}" if value >= 100 else f"{value:.1f}".removesuffix(".0")

    def show(self, value: float) -> str:
        return f"{self.figure(value)} {self.unit}".strip()

    def change(self, before: float, after: float) -> str:
        if self.kind in ("rate", "mix"):
            return f"{(after - before) * 100:+z.1f} pt"
        return f"{after / before - 1:+z.0%}" if before else f"{after:+z,.0f}"

    def named(self, category: str) -> str:
        return f"{self.title} ({category})" if category and self.name != "topic" else self.title


_ASKED = ("language", "topic")
_INPUT = (*_ASKED, "input_length", "input_length_chars")
_OUTPUT = ("output_length", "output_length_chars")
_BROKEN = ("tool_failure", "tool_arguments", "error")

# fmt: off
_SIGNALS = (
    Signal("lost", "Lost records", "Data quality", "never", direction=1),
    Signal("privacy_flag", "Personal data found by a labeler", "Data quality", "never", direction=1),
    Signal("rejected", "Rejected records", "Data quality", "rate", direction=1),
    Signal("withheld", "Text withheld by redaction", "Data quality", "rate", direction=1),
    Signal("duplicate", "Duplicates", "Data quality", "rate", direction=1),
    Signal("conflict", "Reused request ids", "Data quality", "rate", direction=1),
    Signal("label_conflict", "Label conflicts", "Data quality", "count", direction=1),

    Signal("language", "Language share", "Input", "mix", "if(language = '', [], [toString(language)])"),
    Signal("topic", "Topic share", "Input", "mix", direction=1, follows=("language",)),
    Signal("input_length", "Input length", "Input", "size", "input_tokens", unit="tokens", follows=_ASKED),
    Signal("input_length_chars", "Input characters", "Input", "size",
           "if(input_tokens IS NULL, input_chars, NULL)", unit="characters", follows=_ASKED),

    Signal("tool_arguments", "Invalid tool arguments", "Tools", "rate",
           "arrayCount(t -> has(calls, t), malformed_tools)", "length(calls)", direction=1),
    Signal("tool_failure", "Tool failure rate", "Tools", "rate",
           "arrayCount(t -> has(calls, t), failed_tools)", "length(calls)", direction=1,
           follows=("tool_arguments",)),
    Signal("tool_mix", "Tool share", "Tools", "mix", "tools", follows=(*_ASKED, *_BROKEN)),

    Signal("error", "Error rate", "Safety and service", "rate", "error IS NOT NULL", direction=1,
           follows=("tool_arguments", "tool_failure")),
    Signal("safety_block", "Safety blocks", "Safety and service", "rate",
           SAFETY_BLOCK, follows=_ASKED),

    Signal("refusal", "Refusal rate", "Output", "rate", "refused", follows=(*_ASKED, *_BROKEN, "safety_block")),
    Signal("repetition", "Repetition rate", "Output", "rate", "repetitive", direction=1),
    # A failed request has no answer, which is an error and not a short answer.
    Signal("output_length", "Output length", "Output", "size", "if(error IS NULL, output_tokens, NULL)",
           unit="tokens", follows=(*_INPUT, "tool_failure", "safety_block", "refusal", "repetition")),
    Signal("output_length_chars", "Output characters", "Output", "size",
           "if(error IS NULL AND output_tokens IS NULL, output_chars, NULL)", unit="characters",
           follows=(*_INPUT, "tool_failure", "safety_block", "refusal", "repetition")),
    Signal("finish_reason", "Finish reason", "Output", "mix",
           "if(finish_reason = '', [], [toString(finish_reason)])",
           follows=(*_OUTPUT, *_BROKEN, "tool_mix", "safety_block", "repetition")),
    Signal("invalid_json", "Invalid JSON", "Output", "rate", "NOT json_valid", direction=1,
           follows=(*_OUTPUT, "finish_reason", "refusal")),
    Signal("citation", "Citation rate", "Output", "rate", "cited", direction=-1,
           follows=(*_ASKED, *_BROKEN, "refusal")),

    Signal("personal_data", "Personal-data rate", "Safety and service", "rate", "notEmpty(findings)",
           follows=(*_INPUT, *_BROKEN, "tool_mix")),
    Signal("cache_hit", "Cache hits", "Safety and service", "rate", "cached_tokens > 0", direction=-1,
           follows=_INPUT),
    Signal("latency", "Latency", "Safety and service", "size", "latency_ms", unit="ms", direction=1,
           follows=(*_INPUT, *_OUTPUT, *_BROKEN, "cache_hit")),
    Signal("first_token", "Time to first token", "Safety and service", "size", "first_token_ms", unit="ms",
           direction=1, follows=(*_INPUT, "cache_hit", "latency")),
    # A request without a cost, or a free one, says nothing: it is not a cheap one.
    Signal("cost", "Cost of a request", "Safety and service", "size",
           "if(error IS NULL AND cost_usd > 0, cost_usd * 1e7, NULL)", scale=1e7, direction=1,
           follows=(*_INPUT, *_OUTPUT, *_BROKEN, "tool_mix", "cache_hit")),
    Signal("low_rating", "Low ratings", "Safety and service", "rate",
           LOW_SCORE, direction=1,
           follows=(*_ASKED, *_OUTPUT, *_BROKEN, "refusal", "repetition", "invalid_json", "latency")),
    Signal("friction", "Retries, edits and handoffs", "Safety and service", "rate",
           ANY_FRICTION, direction=1,
           follows=(*_ASKED, *_OUTPUT, *_BROKEN, "refusal", "repetition", "invalid_json", "low_rating")),

    Signal("volume", "Volume", "Input", "count", unit="requests", follows=("rejected", "lost", *_ASKED)),
)
# fmt: on

FAILURES = (*_BROKEN, "invalid_json", *(each.name for each in _SIGNALS if each.group == "Data quality"))
"""However regularly these rise, only a person can say that it is normal."""

BY_THE_CLOCK = (*_INPUT, "tool_mix", "cache_hit", "latency", "first_token", "cost")
"""These follow who is awake and how busy the engines are."""

SIGNALS = {signal.name: signal for signal in _SIGNALS}
GROUPS = ("Input", "Output", "Tools", "Safety and service", "Data quality")
