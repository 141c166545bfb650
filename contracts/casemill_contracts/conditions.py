"""The filter language: conditions on a request, for lists, draws, exports, replay and strata."""

import difflib
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from casemill_contracts.dimensions import FIELDS, TOPIC

PEOPLE = ("session", "user")
WORDS = (*FIELDS, TOPIC, *PEOPLE, "error", "any_error", "finish_reason", "origin", "dialect", "unreplayable")
LISTS = ("id", "any_model", "agent", "tool", "failed_tool", "malformed_tool", "category")
FLAGS = ("refused", "repetitive", "json_valid", "cited", "safety_blocked")
DERIVED_FLAGS = ("personal_data", "any_safety_block")
"""These are no columns, so requests cannot be sliced by them."""
ARRIVAL = "arrived_at"
ASTERISK = r"\*"
"""The name that is one asterisk, since `*` is any name."""
NUMBERS = (
    *("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens", "input_chars", "output_chars"),
    *("latency_ms", "first_token_ms", "model_calls", "cost_usd"),
)
OF_LABELS = ("label", "code")
CHOICES = {
    "label": ("pass", "fail", "none", "any"),
    "feedback": ("good", "bad", "low_score", "friction", "none", "any"),
    "origin": ("live", "import"),
    "unreplayable": (
        *("no_content", "truncated", "remote_history", "media"),
        *("missing_tool_result", "not_understood", "withheld"),
    ),
}
NAMES = (*WORDS, *LISTS, *FLAGS, *DERIVED_FLAGS, *NUMBERS, *OF_LABELS, "feedback", ARRIVAL)
MAX_CONDITIONS, MAX_CHARS = 20, 1000

_OTHER_NAMES = {
    "cost": "cost_usd",
    "session_id": "session",
    "user_id": "user",
    "topic_id": "topic",
    "request_id": "id",
    "trace_id": "id",
    "failure_code": "code",
}
_MEANT = {"status": "error", "failed": "error", "duration": "latency_ms", "rating": "feedback.rating"}
_FORM = re.compile(r"([^=!<>]+)(!=|<=|>=|==?|<|>)(.*)", re.DOTALL)
_START = re.compile(r"\s*([A-Za-z_]\w*(?:\.[^\s=!<>]+)?)\s*(?:!=|<=|>=|==?|<|>)\s*")
_JOINT = re.compile(r"[\s,]+(?:(?P<word>and|or|&&|\|\|)\s+)?", re.IGNORECASE)
_QUOTED = re.compile(r""""(?:[^"]|"")*+"|'(?:[^']|'')*+'""")
_NO_OR = 'conditions cannot be joined by "or", since all of them must hold; look for one at a time'


class Condition(NamedTuple):
    field: str
    key: str
    """The part after the dot of `attributes.KEY` and `feedback.TYPE`."""
    operator: str
    value: str | float
    """`*` stands for any value."""

    def __str__(self) -> str:
        value = self.value
        if isinstance(value, float):
            is_flag = self.field in (*FLAGS, *DERIVED_FLAGS)
            value = str(bool(value)).lower() if is_flag else repr(value).removesuffix(".0")
        elif value != value.strip().strip("\"'") or value[:1] == "=" or _next_joint(value, 0):
            value = '"{}"'.format(value.replace('"', '""'))
        return f"{self.field}{'.' * bool(self.key)}{self.key}{self.operator}{value}"


def equals(field: str, value: object) -> str:
    """The condition that a field has this value, in quotes if it could be read as more than that."""
    return str(Condition(field, "", "=", str(value)))


def of_slice(slice_: str) -> str:
    """A slice is named `DIMENSION=VALUE`, never with quotes."""
    dimension, _, value = slice_.partition("=")
    return equals(dimension, ASTERISK if value == "*" else value)


def looks_like_condition(text: str) -> bool:
    """It starts with an operator after a field, or after what may be a misspelt one."""
    if not (start := _START.match(text)):
        return False
    field = start[1].partition(".")[0].lower()
    return field in _MEANT or bool(_nearest(field, (*NAMES, *_OTHER_NAMES, "attributes"), cutoff=0.8))


def split_conditions(texts: Iterable[str]) -> tuple[str, ...]:
    """Each condition on its own, where several were typed together. All of them can be parsed."""
    found = []
    for text in texts:
        _refuse_too_long(text)
        while joint := _end_of_first(text):
            if (joint["word"] or "").lower() in ("or", "||"):
                raise ValueError(_NO_OR)
            found.append(text[: joint.start()])
            text = text[joint.end() :]
        found.append(text)
        if len(found) > MAX_CONDITIONS:
            raise ValueError(f"there may be at most {MAX_CONDITIONS} conditions")
    for each in found:
        parse_condition(each)
    return tuple(found)


def _end_of_first(text: str) -> re.Match[str] | None:
    if not (form := _FORM.fullmatch(text)):
        return None
    value_at = len(text) - len(form[3].lstrip())
    quoted = _QUOTED.match(text, value_at)
    return _next_joint(text, quoted.end() if quoted else value_at)


def _next_joint(text: str, at: int) -> re.Match[str] | None:
    """After "and", even an unknown field starts a condition, so that it is refused and not taken for a value."""
    for joint in _JOINT.finditer(text, at):
        rest = text[joint.end() :]
        if _START.match(rest) if joint["word"] else looks_like_condition(rest):
            return joint
    return None


def _refuse_too_long(text: str) -> None:
    if len(text) > MAX_CHARS:
        raise ValueError(f"a condition has at most {MAX_CHARS:,} characters")


def parse_condition(text: str) -> Condition:
    """Of one condition. What a person typed goes through `split_conditions` first."""
    _refuse_too_long(text)
    form = _FORM.fullmatch(text)
    if not form:
        raise ValueError("write a condition as FIELD=VALUE, such as model=gpt-4o or latency_ms>3000")
    name, operator, value = (part.strip() for part in form.groups())
    field, key = _field(name)
    operator = operator.replace("==", "=")
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        value = value[1:-1].replace(value[0] * 2, value[0])
    is_test = operator in ("=", "!=")
    if field == ARRIVAL:
        return _arrival(operator, value)
    if value == "*" and is_test:
        return Condition(field, key, operator, value)
    if field in NUMBERS or (field == "feedback" and key):
        return Condition(field, key, operator, _number(field, value))
    if not is_test:
        hint = "; for a score, name its type: feedback.rating<0.5" * (field == "feedback")
        raise ValueError(f"{field} is not a number, so compare it with = or !={hint}")
    if field in (*FLAGS, *DERIVED_FLAGS):
        if value.lower() not in ("true", "false"):
            raise ValueError(f"{field} is true or false")
        return Condition(field, key, operator, float(value.lower() == "true"))
    if field in CHOICES:
        return _choice(field, operator, value.lower())
    if field == "error" and value.lower() in ("true", "false"):
        raise ValueError("error takes a kind of error; write error=* for any, or error!=* for none")
    return Condition(field, key, operator, value)


def _field(name: str) -> tuple[str, str]:
    field, _, key = name.partition(".")
    field = _OTHER_NAMES.get(field.lower(), field.lower())
    if field in (("attributes", "feedback") if key else NAMES):
        return field, key.lower() if field == "feedback" else key
    known = f"a condition's field must be attributes.KEY, feedback.TYPE or one of {', '.join(NAMES)}"
    meant = _MEANT.get(field) or _nearest(field, ("attributes.KEY", "feedback.TYPE") if key else NAMES)
    raise ValueError(f"there is no such field; you may mean {meant}" if meant else known)


def _nearest(word: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    return next(iter(difflib.get_close_matches(word, list(names), n=1, cutoff=cutoff)), None)


def _choice(field: str, operator: str, value: str) -> Condition:
    *others, last = choices = CHOICES[field]
    if value not in choices:
        raise ValueError(f"{field} is {', '.join(others)} or {last}; * stands for any")
    return Condition(field, "", operator, value)


def _arrival(operator: str, text: str) -> Condition:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        if operator not in ("=", "!=") and 1970 <= moment.year < 2200:
            in_utc = moment.astimezone(UTC) if moment.tzinfo else moment
            return Condition(ARRIVAL, "", operator, f"{in_utc.replace(tzinfo=None).isoformat()}Z")
    raise ValueError(f"compare {ARRIVAL} with a time by <, <=, > or >=, as in {ARRIVAL}>2026-03-01T14:00")


def _number(field: str, text: str) -> float:
    try:
        if math.isfinite(number := float(text.removeprefix("$") if field == "cost_usd" else text)):
            return number
    except ValueError:
        pass
    raise ValueError(f"{field} must be compared with a number, without a unit or separators")


def _known_when_drawn(text: str) -> str:
    if (field := parse_condition(text).field) in OF_LABELS:
        raise ValueError(
            f"a stratum cannot depend on {field}, because a request is labelled after it is drawn"
        )
    return text


Where = Annotated[tuple[str, ...], Field(max_length=MAX_CONDITIONS), AfterValidator(split_conditions)]
"""Conditions that must all hold, such as `model=gpt-4o`, `error=*` or `feedback.rating<0.5`."""
StratumCondition = Annotated[str, AfterValidator(_known_when_drawn)]
