"""Conditions on a request's facts, as users write them for a stratum or a targeted draw."""

import math
import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from casemill_contracts.dimensions import FIELDS

WORDS = (*FIELDS, "error", "finish_reason")
LISTS = ("tool", "failed_tool", "category")
FLAGS = ("refused", "repetitive", "json_valid", "cited", "safety_blocked")
NUMBERS = ("input_tokens", "output_tokens", "input_chars", "output_chars", "latency_ms", "first_token_ms")
_FORM = re.compile(r"([^=!<>]+)(!=|<=|>=|=|<|>)(.*)", re.DOTALL)


class Condition(NamedTuple):
    field: str
    key: str
    """The part after the dot of `attributes.KEY` and `feedback.TYPE`."""
    operator: str
    value: str | float
    """`*` stands for any value."""


def parse_condition(text: str) -> Condition:
    form = _FORM.fullmatch(text)
    if not form:
        raise ValueError("write a condition as FIELD=VALUE, such as model=gpt-4o or latency_ms>3000")
    name, operator, value = (part.strip() for part in form.groups())
    field, _, key = name.partition(".")
    field = field.lower()
    if field not in (("attributes", "feedback") if key else (*WORDS, *LISTS, *FLAGS, *NUMBERS)):
        known = ", ".join((*WORDS, *LISTS, *FLAGS, *NUMBERS))
        raise ValueError(f"a condition's field must be attributes.KEY, feedback.TYPE or one of {known}")
    if field == "feedback":
        key = key.lower()
    is_test = operator in ("=", "!=")
    if value == "*" and is_test:
        return Condition(field, key, operator, value)
    if field in (*NUMBERS, "feedback"):
        return Condition(field, key, operator, _number(field, value))
    if not is_test:
        raise ValueError(f"{field} is not a number, so compare it with = or !=")
    if field in FLAGS and value.lower() not in ("true", "false"):
        raise ValueError(f"{field} is true or false")
    return Condition(field, key, operator, float(value.lower() == "true") if field in FLAGS else value)


def _number(field: str, text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ValueError(f"{field} must be compared with a number")


def _checked(text: str) -> str:
    parse_condition(text)
    return text


ConditionText = Annotated[str, AfterValidator(_checked)]
"""Such as `model=gpt-4o`, `latency_ms>3000`, `error=*`, `attributes.plan!=free` or `feedback.rating<0.5`."""
