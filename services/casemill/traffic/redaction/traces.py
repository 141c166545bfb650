"""Reading a trace's fragments back, at a cost that does not grow with the table.

These reads skip ClickHouse's merge on read, and settle repeats themselves: the earliest arrival wins.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from casemill.platform.db.store import Store, chunks
from casemill.traffic.redaction.pieces import joined
from casemill.traffic.redaction.tables.fragments import PIECE_PREFIX, Piece
from casemill_contracts.base import Origin
from casemill_contracts.raw import MAX_FRAGMENTS, Fragment


class Stored(NamedTuple):
    fragment_id: str
    origin: Origin
    arrived_at: datetime
    fragment: Fragment | None
    """None once its text has expired."""
    findings: dict[str, int]
    repeats: int = 0
    """How many times it was sent again, as far as the store has not yet merged those rows away."""
    last_arrived_at: datetime | None = None


def fragments_of(store: Store, trace_keys: Iterable[str]) -> dict[str, list[Stored]]:
    """Each trace's distinct fragments in order of arrival: at most one more than the limit."""
    traces: dict[str, list[Stored]] = {}
    for keys in chunks(trace_keys):
        rows = store.query(
            "SELECT trace_key, fragment_id, origin, arrived_at, fragment, findings, piece, refers_to "
            "FROM fragments "
            "WHERE trace_key IN {keys:Array(String)} SETTINGS final = 0",
            keys=keys,
        )
        copies: dict[tuple[str, str], list[dict[str, Any]]] = {}
        pieces: dict[str, Piece] = {}
        for row in sorted(rows, key=lambda row: (row["arrived_at"], row["fragment_id"])):
            if not (id_ := row["fragment_id"]).startswith(PIECE_PREFIX):
                copies.setdefault((row["trace_key"], id_), []).append(row)
            elif row["piece"] and id_ not in pieces:
                pieces[id_] = Piece.model_validate_json(row["piece"])
        for (key, _), same in copies.items():
            if len(trace := traces.setdefault(key, [])) <= MAX_FRAGMENTS:
                trace.append(_stored(same, pieces))
    return traces


def _stored(copies: list[dict[str, Any]], pieces: Mapping[str, Piece]) -> Stored:
    row, times = copies[0], sorted({datetime.fromisoformat(each["arrived_at"]) for each in copies})
    fragment = Fragment.model_validate_json(row["fragment"]) if row["fragment"] else None
    fragment = fragment and joined(fragment, row["refers_to"], pieces)
    return Stored(
        row["fragment_id"], row["origin"], times[0], fragment, row["findings"], len(times) - 1, times[-1]
    )


def first_fragments(store: Store, trace_keys: Iterable[str]) -> dict[str, str]:
    """The id of the fragment that came first, for those of the traces that are known."""
    sql = (
        "SELECT trace_key, argMin(fragment_id, (arrived_at, fragment_id)) AS first FROM fragments "
        "WHERE trace_key IN {keys:Array(String)} GROUP BY trace_key SETTINGS final = 0"
    )
    return store.lookup(sql, trace_keys)


def fragment_ids(store: Store, trace_keys: Iterable[str]) -> dict[str, list[str]]:
    sql = (
        "SELECT trace_key, groupUniqArray(fragment_id) AS ids FROM fragments "
        "WHERE trace_key IN {keys:Array(String)} GROUP BY trace_key SETTINGS final = 0"
    )
    return store.lookup(sql, trace_keys)


def naming_other_tenants(store: Store, trace_keys: Iterable[str], tenants: Iterable[str]) -> set[str]:
    sql = (
        "SELECT DISTINCT trace_key FROM fragments WHERE trace_key IN {keys:Array(String)} "
        "AND JSONExtractString(fragment, 'tenant') NOT IN {allowed:Array(String)} SETTINGS final = 0"
    )
    allowed = ["", *tenants]
    return {
        row["trace_key"]
        for keys in chunks(trace_keys)
        for row in store.query(sql, keys=keys, allowed=allowed)
    }
