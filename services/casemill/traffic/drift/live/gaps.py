"""What can be judged of a window from which requests are missing through lag or our own downtime."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from casemill.platform.db.store import Store
from casemill.traffic.drift.hourly.aggregate import Profile
from casemill.traffic.drift.live.downtime import Downtime
from casemill.traffic.drift.signals import SIGNALS
from casemill.traffic.drift.traffic import HOURLY_SLICES, SLICE_NAME, Traffic

_NOTICEABLE = 0.1
"""The share of a window's time, or of a slice's requests, whose lack could pass for drift."""
_USUAL_WINDOWS = 6

Makeup = Mapping[str, Mapping[str, int]]
"""For each slice, how many requests each application has in it."""


class Gaps:
    def __init__(self, store: Store, traffic: Traffic, down: Downtime) -> None:
        self._store, self._traffic, self._down = store, traffic, down

    @cached_property
    def _usual(self) -> Makeup:
        traffic = self._traffic
        around = replace(traffic, start=traffic.start - _USUAL_WINDOWS * traffic.width, awaited={})
        makeup: dict[str, dict[str, int]] = defaultdict(dict)
        for row in self._store.query(
            f"""SELECT {SLICE_NAME} AS slice, app, count() AS requests FROM requests
            ARRAY JOIN {HOURLY_SLICES} AS part WHERE {around.condition} GROUP BY slice, app""",
            **around.parameters,
        ):
            makeup[row["slice"]][row["app"]] = row["requests"]
        return makeup

    def unaffected_part(self, start: datetime, profile: Profile) -> Profile:
        width = self._traffic.width
        awaited = {app for app, since in self._traffic.awaited.items() if start >= since}
        down = self._down.share_of(start, width) >= _NOTICEABLE
        return unaffected_part(profile, self._usual, awaited, down) if awaited or down else profile


def unaffected_part(profile: Profile, usual: Makeup, awaited: Collection[str], down: bool) -> Profile:
    """Without the volumes that fall short, and the slices whose mix of applications is not the usual one."""
    counts = {cell.slice: sums.total for cell, sums in profile.items() if cell.signal == "volume"}
    # After downtime, one application may have kept a queue and another not.
    weights = {
        app: 0 if app in awaited else counts.get(f"app={app}", 0) / requests if down else 1
        for app, requests in usual.get("", {}).items()
    }
    short, distorted = {f"app={app}" for app in awaited}, {f"app={app}" for app in awaited}
    for name, by_app in usual.items():
        whole, weighed = sum(by_app.values()), sum(n * weights[app] for app, n in by_app.items())
        if weighed < (1 - _NOTICEABLE) * whole:
            short.add(name)
        change = sum(abs(n * weights[app] / (weighed or 1) - n / whole) for app, n in by_app.items()) / 2
        if change > _NOTICEABLE:
            distorted.add(name)

    def sound(signal: str, slice_: str, requests: float) -> bool:
        if signal == "volume":
            # A slice that only an awaited application fills may be in no recent window at all.
            return not down and slice_ not in short and (bool(requests) or slice_ in usual or not unseen)
        return slice_ not in distorted or SIGNALS[signal].kind == "never"

    unseen = any(app not in weights for app in awaited)
    return {cell: sums for cell, sums in profile.items() if sound(cell.signal, cell.slice, sums.total)}
