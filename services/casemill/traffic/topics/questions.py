"""Reading what users wrote. It is embedded and counted in this process, and never shown."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from pydantic import BaseModel

from casemill.platform.db.store import Store
from casemill.platform.db.table import UNSAMPLED_TEXT_DAYS
from casemill.platform.db.times import MOMENT
from casemill.platform.db.tombstones import not_erased
from casemill.traffic.topics.asked import asked

TEXT_LASTS = timedelta(days=UNSAMPLED_TEXT_DAYS)

_ARRIVED = f"arrived_at > {{since:{MOMENT}}} AND arrived_at <= {{until:{MOMENT}}}"
_WITH_TEXT = f"{_ARRIVED} AND unreplayable != 'no_content' AND {not_erased('trace_key')}"
USER_TURNS = """arrayMap(m -> m.2, arrayFilter(m -> m.1 = 'user',
    JSONExtract(conversation, 'messages', 'Array(Tuple(role String, content String))')))"""
"""SQL for what the user wrote in each turn of a `conversation`."""


class Asked(BaseModel):
    trace_key: str
    turns: list[str]

    @property
    def text(self) -> str:
        return asked(self.turns)


class Drawn(Asked):
    person: int
    has_user: bool


def sessions_between(store: Store, since: datetime, until: datetime) -> int:
    sql = f"SELECT uniq(session_hash) FROM requests WHERE {_WITH_TEXT} SETTINGS final = 0"
    return int(store.scalar(sql, since=since, until=until))


def drawn(store: Store, since: datetime, until: datetime, most: int) -> Iterator[Drawn]:
    """One request from each of a random set of sessions. The same traffic gives the same, in the same order."""
    chosen = f"""
        SELECT argMin(trace_key, cityHash64(trace_key)) AS trace_key_, any(user_id) != '' AS has_user,
               if(has_user, cityHash64(any(user_id)), session_hash) AS person, session_hash
        FROM requests WHERE {_WITH_TEXT} GROUP BY session_hash ORDER BY session_hash LIMIT {most:d}
    """
    sql = f"""
        SELECT trace_key, turns, person, has_user FROM (
            SELECT trace_key, {USER_TURNS} AS turns FROM conversations
            WHERE trace_key IN (SELECT trace_key_ FROM ({chosen}))
        ) AS c JOIN ({chosen}) AS r ON r.trace_key_ = c.trace_key ORDER BY session_hash
    """
    return store.stream(Drawn, sql, since=since, until=until)


def asked_in(store: Store, condition: str, **parameters: object) -> Iterator[Asked]:
    """Of the requests that meet a condition."""
    keys = f"SELECT trace_key FROM requests WHERE {condition}"
    sql = f"SELECT trace_key, {USER_TURNS} AS turns FROM conversations WHERE trace_key IN ({keys})"
    return store.stream(Asked, sql, **parameters)
