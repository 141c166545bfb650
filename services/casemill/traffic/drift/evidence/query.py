"""The rows behind an alert's figures. They are chosen by its own filter, so its links show the same ones."""

from datetime import datetime
from typing import Any

from casemill.platform.db.times import MOMENT
from casemill.platform.stage import Context
from casemill.traffic.assembly.public import conditions_sql, feedback_of
from casemill_contracts.api.drift import AlertFilter


class AlertQuery:
    """SQL for the affected traffic between two times. Before the incident, the filter's new versions are ignored."""

    def __init__(self, context: Context, found: AlertFilter, start: datetime, end: datetime) -> None:
        self._context, self._found = context, found
        self.parameters: dict[str, Any] = {"first": start, "onset": found.since, "last": end}
        self._in_time = f"started_at >= {{first:{MOMENT}}} AND started_at < {{last:{MOMENT}}}"
        self.surrounding = f"{self._in_time} AND {self.meets(*found.surrounding)}"
        self.during = f"(started_at >= {{onset:{MOMENT}}})"
        self.condition = f"{self.surrounding} AND (NOT {self.during} OR {self.meets(*found.new)})"
        self.shows = f"({self.meets(*found.showing or ())})"

    @property
    def tallies(self) -> str:
        """SQL for the requests `before` and `after` the onset, and those that show the move."""
        during, shows = self.during, self.shows
        return f"""countIf(NOT {during}) AS before, countIf(NOT {during} AND {shows}) AS earlier_hits,
            countIf({during}) AS after, countIf({during} AND {shows}) AS hits"""

    def meets(self, *conditions: str) -> str:
        return conditions_sql(self._context, conditions, self.parameters, self._in_time)

    def rows(self, condition: str = "", *, with_feedback: bool = False) -> str:
        """SQL to select from, in which `shows` can be used."""
        condition = condition or self.condition
        # `*` leaves out a column that the store derives.
        own = f"(SELECT *, session_hash FROM requests WHERE {condition})"
        if with_feedback or any(each.startswith("feedback") for each in self._found.showing or ()):
            return f"{own} AS r LEFT JOIN ({feedback_of(condition, many=True)}) AS f USING trace_key"
        return own

    def run(self, sql: str, **more: Any) -> list[dict[str, Any]]:
        return self._context.store.query(sql, **self.parameters | more)
