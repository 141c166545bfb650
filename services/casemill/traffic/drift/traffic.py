"""The requests that a series of windows is made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from casemill.platform.db.store import Store
from casemill.platform.db.times import MOMENT
from casemill.traffic.assembly.public import SLICES
from casemill.traffic.drift.tables.clocks import Clocks
from casemill_contracts.base import Origin
from casemill_contracts.dimensions import TOPIC

WATCHED_SLICES = f"""arrayFilter(s -> s.2 != '' OR s.1 = '', arrayConcat(
    [('', '')], {SLICES}, arrayMap(a -> ('attributes.' || a, attributes[a]), {{attributes:Array(String)}})))"""
"""Each slice that a request is in, with all traffic and the watched attributes."""
SLICE_NAME = "if(part.1 = '', '', part.1 || '=' || part.2)"
HOURLY_SLICES = f"arrayConcat({WATCHED_SLICES}, if(topic_id = '', [], [('{TOPIC}', toString(topic_id))]))"
SLICE_NAMES = f"arrayMap(part -> {SLICE_NAME}, {HOURLY_SLICES})"


def window_of(column: str) -> str:
    return f"intDiv(toUnixTimestamp64Second({column}), {{width:Int64}}) * {{width:Int64}}"


@dataclass(frozen=True)
class Traffic:
    """Live requests, or the dated rows of one import, that started in a range of time."""

    origin: Origin
    start: datetime
    end: datetime
    width: timedelta
    attributes: tuple[str, ...] = ()
    arrived: tuple[datetime, datetime] | None = None
    """An import's rows are those that arrived after the one before it had closed."""
    clocks: Clocks = field(default_factory=Clocks)
    doubted: Clocks = field(default_factory=lambda: Clocks(name="doubted"))
    """Clocks that may be wrong. What they dated is left out until that is known."""
    awaited: Mapping[str, datetime] = field(default_factory=dict)
    """Applications that are behind, each left out from the first window that it has not filled."""

    @property
    def window(self) -> str:
        """SQL for the start of a request's window."""
        return window_of(self.clocks.time if self.origin == "live" else "started_at")

    @property
    def condition(self) -> str:
        start, end = f"{{start:{MOMENT}}}", f"{{end:{MOMENT}}}"
        if self.origin == "live":
            return f"""origin = 'live' AND {self.clocks.between(start, end)} AND {self.doubted.which} < 0
                AND (NOT has({{awaited:Array(String)}}, app) OR {self.window} <
                    {{awaited_since:Array(Int64)}}[indexOf({{awaited:Array(String)}}, app)])"""
        # An undated row is given the time of its arrival, which says nothing about the traffic.
        return f"""origin = 'import' AND started_at >= {start} AND started_at < {end}
            AND started_at != arrived_at AND arrived_at > {{after:{MOMENT}}} AND arrived_at <= {{until:{MOMENT}}}"""

    @property
    def parameters(self) -> dict[str, Any]:
        return {
            "start": self.start,
            "end": self.end,
            "width": int(self.width.total_seconds()),
            "attributes": list(self.attributes),
            "awaited": list(self.awaited),
            "awaited_since": [int(since.timestamp()) for since in self.awaited.values()],
            **self.clocks.parameters,
            **self.doubted.parameters,
            **dict(zip(("after", "until"), self.arrived or (), strict=False)),
        }


def requests_by_window(store: Store, traffic: Traffic) -> dict[datetime, int]:
    rows = store.query(
        f"""SELECT {traffic.window} AS start, count() AS requests FROM requests
        WHERE {traffic.condition} GROUP BY start ORDER BY start""",
        **traffic.parameters,
    )
    return {datetime.fromtimestamp(row["start"], UTC): row["requests"] for row in rows}
