"""Users' conditions as SQL over `requests` joined to their `feedback` and `categories` maps."""

from collections.abc import Iterable
from typing import Any

from casemill_contracts.conditions import FLAGS, LISTS, NUMBERS, parse_condition


def conditions_sql(conditions: Iterable[str], parameters: dict[str, Any]) -> str:
    """SQL that is true when all conditions hold. Their values are added to `parameters`."""
    return " AND ".join(f"ifNull({_sql(text, parameters)}, 0)" for text in conditions) or "1"


def _sql(text: str, parameters: dict[str, Any]) -> str:
    def bind(value: str | float) -> str:
        name = f"value{len(parameters)}"
        parameters[name] = value
        return f"{{{name}:{'String' if isinstance(value, str) else 'Float64'}}}"

    field, key, operator, value = parse_condition(text)
    negation = "NOT " if operator == "!=" else ""
    if field == "category":
        named = (
            "notEmpty(categories)"
            if value == "*"
            else f"has(arrayMap(lowerUTF8, mapValues(categories)), lowerUTF8({bind(value)}))"
        )
        return negation + named
    if field in LISTS:
        return negation + (f"notEmpty({field}s)" if value == "*" else f"has({field}s, {bind(value)})")
    if field == "feedback":
        fact = f"if(mapContains(feedback, {bind(key)}), feedback[{bind(key)}], NULL)"
    elif field in (*NUMBERS, *FLAGS):
        fact = field
    else:
        word = f"attributes[{bind(key)}]" if key else f"ifNull({field}, '')"
        return negation + (f"notEmpty({word})" if value == "*" else f"({word} = {bind(value)})")
    return f"{negation}isNotNull({fact})" if value == "*" else f"({fact} {operator} {bind(value)})"
