"""How requests are split into slices: each dimension's SQL over `requests`, and the filter for each value."""

from collections.abc import Callable
from typing import Any, NamedTuple

from casemill.platform.db.times import MOMENT
from casemill.platform.stage import Context
from casemill.traffic.assembly.public import bind, organisations, tenant_sql, topic_sql
from casemill_contracts.api.assembly import Selection
from casemill_contracts.api.summary import SummaryQuery
from casemill_contracts.conditions import FLAGS, equals
from casemill_contracts.dimensions import TOPIC

BEFORE, AFTER = "before", "after"


class DimensionSql(NamedTuple):
    field: str
    """As the filter language names it."""
    sql: str
    """A request's value, which is empty if it has none."""
    many: bool = False
    """The SQL gives an array, and the request is in the slice of each of its values."""
    parts: tuple[str, str] | None = None
    """If that array is one column in front of another. Apart, they are quicker to work on."""

    def mapped(self, change: Callable[[str], str] = str) -> str:
        """SQL for an array of a request's values, each after a change. It is never empty."""
        if self.parts:
            first, others = self.parts
            return f"arrayPushFront(arrayMap(each -> {change('each')}, {others}), {change(first)})"
        if self.many:
            none = change("''")
            return f"if(empty({self.sql}), [{none}], arrayMap(each -> {change('each')}, {self.sql}))"
        return f"[{change(f'toString({self.sql})')}]"

    def rows(self, change: Callable[[str], str] = str) -> str:
        """SQL that gives a row of `requests` once for each of them."""
        return f"arrayJoin({self.mapped(change)})" if self.many else change(self.sql)


_SPECIAL = {
    "model": DimensionSql(
        "any_model", "arrayPushFront(other_models, model)", many=True, parts=("model", "other_models")
    ),
    "tool": DimensionSql("tool", "arrayDistinct(tools)", many=True),
    "failed_tool": DimensionSql("failed_tool", "arrayDistinct(failed_tools)", many=True),
    "agent": DimensionSql("agent", "agents", many=True),
    "error": DimensionSql("error", "ifNull(error, '')"),
    "session": DimensionSql("session", "session_id"),
    "user": DimensionSql("user", "user_id"),
    **{flag: DimensionSql(flag, f"['', 'false', 'true'][ifNull({flag} + 2, 1)]") for flag in FLAGS},
}


def field_of(name: str) -> str:
    return _SPECIAL[name].field if name in _SPECIAL else name


def dimension(context: Context, name: str, parameters: dict[str, Any]) -> DimensionSql:
    """`name` is one that `SummaryQuery.by` allows."""
    if key := name.partition(".")[2]:
        return DimensionSql(name, f"attributes[{bind(parameters, key)}]")
    if name == TOPIC:
        return DimensionSql(name, topic_sql(context, parameters))
    if name == "tenant" and organisations(context):
        return DimensionSql(name, tenant_sql(context, parameters))
    return _SPECIAL.get(name, DimensionSql(name, name))


def split_of(context: Context, query: SummaryQuery, parameters: dict[str, Any]) -> DimensionSql:
    if query.at:
        parameters["at"] = query.at
        return DimensionSql("", f"if(started_at < {{at:{MOMENT}}}, '{BEFORE}', '{AFTER}')")
    return dimension(context, query.by, parameters) if query.by else DimensionSql("", "''")


def condition_for(field: str, value: str) -> str:
    return equals(field, value) if value else f"{field}!=*"


def selection_of(query: SummaryQuery, field: str, value: str) -> Selection:
    """The requests of one slice."""
    fields = {name: getattr(query, name) for name in Selection.model_fields}
    if query.at:
        side, nearer = ("until", min) if value == BEFORE else ("since", max)
        fields[side] = nearer(query.at, fields[side] or query.at)
    elif field:
        fields["where"] = tuple(dict.fromkeys((*query.where, condition_for(field, value))))
    return Selection.model_construct(**fields)
