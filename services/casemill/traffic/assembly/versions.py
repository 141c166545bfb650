"""When each new model and prompt version began to answer."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from casemill.platform.db.store import Store
from casemill.platform.web.charts import Mark
from casemill_contracts.dimensions import VERSIONS

_FEWEST_REQUESTS = 3
"""A prompt with a date or a name in it has a version for each request, and none of them is a deploy."""
_MISSED_REQUESTS = 5
_MOST_MARKS = 40


class _Stretch(NamedTuple):
    first: float
    last: float
    requests: int

    def before(self, moment: float) -> float:
        """About how many of its requests came earlier."""
        if moment <= self.first or moment > self.last:
            return self.requests * (moment > self.last)
        return self.requests * (moment - self.first) / (self.last - self.first)


class NewVersion(NamedTuple):
    mark: Mark
    """Named such as `model=gpt-4o`."""
    dimension: str
    value: str
    older: tuple[str, ...]
    """The values that its application had before it."""


def version_marks(store: Store, app: str | None = None) -> list[Mark]:
    """A chart leaves out those beyond its own range."""
    return [each.mark for each in new_versions(store, app)]


def new_versions(store: Store, app: str | None = None) -> list[NewVersion]:
    """Oldest first."""
    # Old copies of a row change a count a little and no first time, so the query does not deduplicate.
    rows = store.query(
        f"SELECT app, {', '.join(VERSIONS)}, count() AS requests, "
        "toUnixTimestamp64Micro(min(started_at)) AS first, toUnixTimestamp64Micro(max(started_at)) AS last "
        f"FROM requests WHERE {'app = {app:String}' if app else '1'} "
        "GROUP BY ALL ORDER BY requests DESC LIMIT 1000 SETTINGS final = 0",
        app=app or "",
    )
    of_app: dict[str, list[_Stretch]] = defaultdict(list)
    of_version: dict[tuple[str, str, str], list[_Stretch]] = defaultdict(list)
    for row in rows:
        stretch = _Stretch(row["first"] / 1e6, row["last"] / 1e6, row["requests"])
        of_app[row["app"]].append(stretch)
        for dimension in filter(row.get, VERSIONS):
            of_version[row["app"], dimension, row[dimension]].append(stretch)
    began = {key: min(each.first for each in own) for key, own in of_version.items()}
    found: list[NewVersion] = []
    for key, own in of_version.items():
        owner, field, value = key
        if len(found) < _MOST_MARKS and _is_news(own, of_app[owner]):
            name = f"{field}={value}" + f" in {owner}" * (len(of_app) > 1)
            flag = value if field == "model" else f"prompt {value}"
            older = tuple(other[2] for other, at in began.items() if other[:2] == key[:2] and at < began[key])
            found.append(
                NewVersion(Mark(datetime.fromtimestamp(began[key], UTC), name, flag), field, value, older)
            )
    return sorted(found)


def _is_news(own: Sequence[_Stretch], everything: Sequence[_Stretch]) -> bool:
    """Had it been in use all along, at the share that it has had since, we would have seen it sooner."""
    requests = sum(each.requests for each in own)
    first, last = min(each.first for each in own), max(each.last for each in own)
    earlier = sum(each.before(first) for each in everything)
    meanwhile = max(requests, sum(each.before(last) for each in everything) - earlier)
    return requests >= _FEWEST_REQUESTS and earlier * requests / meanwhile >= _MISSED_REQUESTS
