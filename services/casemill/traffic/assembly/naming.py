"""What an id names, when nobody has said what kind of id it is."""

from typing import Any

from pydantic import BaseModel

from casemill.platform.stage import Context
from casemill.traffic.assembly.filters import condition_sql
from casemill_contracts.conditions import Condition

_FIELDS = ("id", "session", "user", "tenant")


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
    field = min((each.field for each in found), key=_FIELDS.index, default="")
    return field, [each for each in found if each.field == field]
