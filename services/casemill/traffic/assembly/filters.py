"""The filter language as SQL over `requests`."""

from collections.abc import Iterable, Mapping
from typing import Any

from casemill.lib.ids import other_spellings
from casemill.lib.key import PSEUDONYM, SHORTENED
from casemill.lib.text.language import LANGUAGE_NAMES
from casemill.platform.stage import Context
from casemill.privacy.spans import CUSTOMER
from casemill.traffic.assembly.definitions import (
    ANY_FRICTION,
    BAD_FEEDBACK,
    LOW_SCORE,
    SCORE,
    THRESHOLD,
    reported,
)
from casemill.traffic.assembly.feedback import feedback_of
from casemill.traffic.assembly.hooks import LABELS
from casemill.traffic.assembly.tenants import organisations
from casemill.traffic.assembly.topics import merges, require_topics, topics_called, topics_meant
from casemill_contracts.conditions import (
    ARRIVAL,
    ASTERISK,
    CHOICES,
    DERIVED_FLAGS,
    FLAGS,
    LISTS,
    NUMBERS,
    OF_LABELS,
    PEOPLE,
    Condition,
    parse_condition,
)
from casemill_contracts.dimensions import TOPIC

_COLUMNS = {
    "session": "session_id",
    "user": "user_id",
    "topic": "topic_id",
    "error": "ifNull(error, '')",
}
_ALWAYS = {"any_model": "model", "id": "request_id"}
FEEDBACK = {
    "bad": BAD_FEEDBACK,
    "good": f"{SCORE} >= {THRESHOLD} AND NOT ({BAD_FEEDBACK})",
    "any": "notEmpty(feedback) OR notEmpty(categories)",
}
_FEEDBACK_TESTS = FEEDBACK | {"low_score": LOW_SCORE, "friction": ANY_FRICTION}
_LABELS = {"pass": "passed", "fail": "NOT passed", "any": "1"}


def bind(parameters: dict[str, Any], value: str | float | list[str]) -> str:
    """Adds a value to a query's parameters, and returns the SQL for it."""
    name = f"value{len(parameters)}"
    parameters[name] = value
    kind = "String" if isinstance(value, str) else "Array(String)" if isinstance(value, list) else "Float64"
    return f"{{{name}:{kind}}}"


def tenant_sql(context: Context, parameters: dict[str, Any]) -> str:
    """The column `tenant`, with an organisation's earlier hash as its name."""
    return _replaced("tenant", organisations(context), parameters)


def topic_sql(context: Context, parameters: dict[str, Any]) -> str:
    """The column `topic_id`, with merges applied."""
    return _replaced("topic_id", merges(context), parameters)


def _replaced(column: str, others: Mapping[str, str], parameters: dict[str, Any]) -> str:
    if not others:
        return f"toString({column})"
    return f"transform(toString({column}), {bind(parameters, list(others))}, {bind(parameters, list(others.values()))})"


def among(*sources: str) -> str:
    """SQL that a request is among those whose `trace_key` the queries give.

    As a scalar they run once, however often a statement repeats the condition. A large set of numbers is
    built in half the time of one of strings.
    """
    keys = " UNION ALL ".join(f"SELECT cityHash64(trace_key) AS hashed FROM ({source})" for source in sources)
    return f"(cityHash64(trace_key) IN (SELECT arrayJoin((SELECT groupArray(hashed) FROM ({keys})))))"


def as_stored(context: Context, condition: Condition) -> Condition:
    """With a personal value replaced as ingest replaces it. It means the same, and may be kept or sent on."""
    field, key, _, value = condition
    if not isinstance(value, str) or value in ("", "*") or SHORTENED.fullmatch(value):
        return condition
    if field in (*CHOICES, ARRIVAL):
        return condition
    if field == TOPIC and len(called := topics_called(context, value)) == 1:
        return condition._replace(value=called.pop())  # a name can change
    if field in PEOPLE:
        return condition._replace(value=context.key.hidden(value))
    if field == "attributes" and PSEUDONYM.fullmatch(value):
        return condition  # under a key such as `customer_id` it would pass for a number
    if field == "attributes":
        return condition._replace(value=context.redactor.under(key or "", value))
    return condition._replace(value=context.redactor.identifier(value))


def stored_conditions(context: Context, conditions: Iterable[str]) -> tuple[str, ...]:
    require_topics(context, parsed := list(map(parse_condition, conditions)))
    return tuple(dict.fromkeys(str(as_stored(context, each)) for each in parsed))


def conditions_sql(
    context: Context, conditions: Iterable[str], parameters: dict[str, Any], scope: str = "1"
) -> str:
    """SQL that is true when all conditions hold, where `requests` is joined to its feedback's two maps."""
    return (
        " AND ".join(condition_sql(context, parse_condition(text), parameters, scope) for text in conditions)
        or "1"
    )


def needs_feedback(condition: Condition) -> bool:
    return condition.field in ("feedback", "category")


def is_negative(condition: Condition) -> bool:
    """It holds where its opposite does not, and so also for a request that lacks the fact."""
    if isinstance(condition.value, float):
        return False
    return (condition.operator == "!=") != (condition.field in CHOICES and condition.value == "none")


def condition_sql(
    context: Context, condition: Condition, parameters: dict[str, Any], scope: str = "1"
) -> str:
    """Never null. Its values are added to `parameters`. It need only be right where the SQL `scope` holds."""
    if condition.field in DERIVED_FLAGS:
        sql = _derived_flag(condition, scope)
    else:
        sql = _positive(context, condition, parameters)
    return f"({'NOT ' * is_negative(condition)}ifNull({sql}, 0))"


def _derived_flag(condition: Condition, scope: str) -> str:
    fact = "notEmpty(findings)"
    if condition.field == "any_safety_block":
        given = feedback_of(scope, "type = 'safety_block'", many=True)
        fact = "safety_blocked OR " + among(
            f"SELECT trace_key FROM ({given}) WHERE {reported('safety_block')}"
        )
    return "1" if condition.value == "*" else f"({fact}) {condition.operator} {bool(condition.value):d}"


def _positive(context: Context, condition: Condition, parameters: dict[str, Any]) -> str:
    field, key, operator, value = as_stored(context, condition)
    if field in (*NUMBERS, *FLAGS) or (field == "feedback" and key):
        name = key and bind(parameters, key)
        fact = f"if(mapContains(feedback, {name}), feedback[{name}], NULL)" if key else field
        return f"isNotNull({fact})" if value == "*" else f"{fact} {operator} {bind(parameters, value)}"
    assert isinstance(value, str)
    if field == "feedback":
        return _FEEDBACK_TESTS.get(value, FEEDBACK["any"])
    if field == ARRIVAL:
        return f"arrived_at {operator} parseDateTime64BestEffort({bind(parameters, value)}, 6, 'UTC')"
    if field in OF_LABELS:
        if field == "label":
            test = _LABELS.get(value, _LABELS["any"])
        else:
            test = "notEmpty(codes)" if value == "*" else f"has(codes, {bind(parameters, value)})"
        return f"sample_id IN (SELECT sample_id FROM ({context.ask(LABELS)}) WHERE {test})"
    if field == "category":
        named = f"has(arrayMap(each -> lowerUTF8(each), mapValues(categories)), lowerUTF8({bind(parameters, value)}))"
        return "notEmpty(categories)" if value == "*" else named
    return _of_name(context, condition, value, parameters)


def _of_name(context: Context, given: Condition, value: str, parameters: dict[str, Any]) -> str:
    """`value` is the given one as it is stored."""
    field, key = given.field, given.key
    if key:
        column = f"attributes[{bind(parameters, key)}]"
    else:
        column = _COLUMNS.get(field, f"{field}s" if field in LISTS else field)
    if value == "*" and field == "any_error":
        return f"isNotNull(error) OR {among('SELECT trace_key FROM steps WHERE isNotNull(error)')}"
    if value == "*":
        return f"notEmpty({_ALWAYS.get(field, column)})"
    if field == TOPIC:
        return f"{column} IN {bind(parameters, topics_meant(context, str(given.value)))}"
    values = bind(parameters, _spellings(context, given, value))
    if field in (*PEOPLE, "tenant", "id") and SHORTENED.fullmatch(value):
        column = _ALWAYS.get(field, column)
        return f"{column} IN {values} OR startsWith({column}, {bind(parameters, value.removesuffix('…'))})"
    if field == "any_error":
        in_a_step = among(f"SELECT trace_key FROM steps WHERE error IN {values}")
        return f"ifNull(error, '') IN {values} OR {in_a_step}"
    if field == "id":
        return f"hasAny(aliases, {values}) OR sample_id IN {values} OR trace_key IN {values}"
    if field == "any_model":
        return f"model IN {values} OR hasAny(other_models, {values})"
    return f"hasAny({column}, {values})" if field in LISTS else f"{column} IN {values}"


def _spellings(context: Context, given: Condition, value: str) -> list[str]:
    field, key = given.field, given.key
    # A name may have been hashed under other settings, or for being a sentence.
    forms = [value, context.key.hidden(value)]
    if key and value.startswith(f"<{CUSTOMER}_"):
        forms.append(str(given.value))  # as it was stored before such numbers were removed
    if value == ASTERISK:
        forms.append("*")
    if field == "language":
        forms += (code for code, name in LANGUAGE_NAMES.items() if value.lower() in (code, name.lower()))
    if field == "id":
        forms += other_spellings(str(given.value))
    return sorted(set(forms))
