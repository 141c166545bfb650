"""The tombstones by which ingest tells an erased request from a new one with the same id or user."""

from collections.abc import Iterator
from datetime import datetime

from casemill.admin.erasure.footprint import Footprint
from casemill.admin.erasure.tables import Erasure
from casemill.platform.db.store import Store, chunks
from casemill.platform.db.tombstones import Tombstone, target_key
from casemill.traffic.ingest.public import feedback_mark, row_digest, row_mark, text_mark, user_mark

_OF_TRACES = "trace_key IN {keys:Array(String)}"


def marks(store: Store, found: Footprint, order: Erasure, at: datetime) -> list[Tombstone]:
    """They are made from the rows, and so before those are deleted."""
    keys = {
        key
        for part in chunks(found.trace_keys)
        for key in (*_of_requests(store, part), *_of_text(store, part, order), *_of_feedback(store, part))
    }
    return [Tombstone(key=key, kind="mark", erasure_id=order.erasure_id, at=at) for key in keys]


def _of_requests(store: Store, keys: list[str]) -> Iterator[str]:
    sql = f"SELECT trace_key, request_id, user_id FROM requests WHERE {_OF_TRACES} AND trace_id = ''"
    for row in store.query(sql, keys=keys):
        if row["user_id"]:
            yield from (user_mark(row["trace_key"]), user_mark(row["trace_key"], row["user_id"]))
        if digest := row_digest(row["request_id"]):
            yield row_mark(digest)


def _of_text(store: Store, keys: list[str], order: Erasure) -> Iterator[str]:
    sql = f"SELECT trace_key, text_key FROM fragments WHERE {_OF_TRACES} AND text_key != ''"
    for row in store.query(sql, keys=keys):
        yield from (text_mark(row["trace_key"]), text_mark(row["trace_key"], row["text_key"]))
        if order.scope in ("user", "session"):
            yield text_mark(order.subject, row["text_key"])


def _of_feedback(store: Store, keys: list[str]) -> Iterator[str]:
    named = (
        f"SELECT app AS own_app, request_id, arrayJoin(aliases) AS target FROM requests WHERE {_OF_TRACES}"
    )
    sql = f"""
        SELECT app, request_id, type, value, if(given_at = arrived_at, NULL, given_at) AS dated
        FROM (SELECT * FROM feedback WHERE target IN (SELECT target FROM ({named}))) AS given
        JOIN ({named}) AS named USING target WHERE (app = '' OR app = own_app) AND NOT carried
    """
    for row in store.query(sql, keys=keys):
        given_at = row["dated"] and datetime.fromisoformat(row["dated"])
        yield feedback_mark(target_key(row["app"], row["request_id"]), row["type"], row["value"], given_at)
