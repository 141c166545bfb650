"""What an id or a name stands for, when nobody has said what kind it is."""

from typing import Any

from pydantic import BaseModel

from casemill.platform.stage import Context
from casemill.traffic.assembly.filters import bind, condition_sql
from casemill_contracts.conditions import Condition

_FIELDS = (
    *("id", "session", "user", "tenant", "app", "error", "any_error", "model", "any_model"),
    *("prompt_version", "tool", "agent", "code"),
)


class Named(BaseModel):
    field: str
    trace_key: str
    app: str
    session_id: str


def requests_named(context: Context, any_id: str) -> tuple[str, list[Named]]:
    """The first field that has this value anywhere, and enough of its requests to tell one from several."""
    if any_id == "*":
        return "", []
    parameters: dict[str, Any] = {}
    tests = (
        f"{condition_sql(context, Condition(name, '', '=', any_id), parameters)}, '{name}'"
        for name in _FIELDS
    )
    sql = f"""
        SELECT DISTINCT multiIf({", ".join(tests)}, '') AS field, trace_key, app, session_id FROM requests
        WHERE field != '' LIMIT 2 BY field, app SETTINGS final = 0
    """
    found = context.store.select(Named, sql, **parameters)
    fields = {each.field for each in found}
    field = min(fields, key=_FIELDS.index, default="")
    if f"any_{field}" in fields:  # some have it only in a step
        field = f"any_{field}"
    return field or "category" * _is_category(context, any_id), [
        each for each in found if each.field == field
    ]


def _is_category(context: Context, name: str) -> bool:
    parameters: dict[str, Any] = {}
    wanted = bind(parameters, context.redactor.identifier(name))
    sql = f"SELECT 1 FROM feedback WHERE lowerUTF8(category) = lowerUTF8({wanted}) LIMIT 1 SETTINGS final = 0"
    return bool(context.store.query(sql, **parameters))
