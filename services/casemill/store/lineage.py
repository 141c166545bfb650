"""What was made from what."""

from collections.abc import Iterator
from datetime import datetime

from casemill.store.store import Store, chunks
from casemill.store.table import BUSY, TEXT_FREE_DAYS, Dimension, Retention, Row, Table

_OF_ONE_SUBJECT = {"request", "draw", "sample", "task", "label", "case", "decision", "result", "output"}
# A case's relatives belong to its story. A snapshot's do only if they hold it, and then they have its link.
_OF_THESE_SUBJECTS = """
    if(made_kind = source_kind AND made_kind IN ('case', 'snapshot'), made_kind = 'case',
       if(sample_id = '', case_id, sample_id) IN {only:Array(String)})
"""
_IDS = {"request_id", "sample_id"}


class LineageRow(Row):
    """One step made one thing from another. It holds ids only, and outlives erasure to tell of it."""

    table = Table(
        "lineage",
        owner="runtime",
        order_by="made_id, source_id, step, sample_id, case_id, note",
        keep_earliest="at",
        retention=(Retention(TEXT_FREE_DAYS, "at"),),
        erase_by=(),
        # A story takes several lookups, and the default of 2.5% false hits doubles its time.
        indexes=(
            "by_source source_id TYPE bloom_filter(0.001)",
            "by_sample sample_id TYPE bloom_filter(0.001)",
            "by_request request_id TYPE bloom_filter(0.001)",
        ),
        settings=BUSY,
    )
    made_kind: Dimension
    made_id: str
    source_kind: Dimension
    source_id: str
    request_id: str
    sample_id: str
    trace_key: str
    case_id: str = ""
    step: Dimension
    step_version: Dimension
    step_trace_id: str
    """The trace of the step's own span."""
    note: str
    at: datetime

    @property
    def subject(self) -> str:
        """The one sample or written case that it concerns, if there is one."""
        return self.sample_id or self.case_id


def story(store: Store, id_: str) -> list[LineageRow]:
    """All that an id came from and led to, oldest first.

    A snapshot or a run gathers many requests and cases. The story of one of those, or of something made
    from one, passes through such things without taking in the others.
    """
    about = _about(store, id_)
    making = about or store.where(LineageRow, "made_id = {id:String}", id=id_)
    only = {row.subject for row in making if row.made_kind in _OF_ONE_SUBJECT} - {""}
    start = {id_, *(row.made_id for row in about if row.made_kind in _OF_ONE_SUBJECT)}
    earlier = list(_walk(store, start, "made_id", "source_id", set(only)))
    rows = {*about, *earlier, *_walk(store, start, "source_id", "made_id", set(only))}
    # A decision is about a case and may be due to a corpus. Whichever led here, both are told.
    rows.update(
        store.among(LineageRow, "made_id", (row.made_id for row in rows if row.made_kind == "decision"))
    )
    # Early steps do not know a request's final ids yet, and shared steps name no request.
    ids = {row.trace_key: row.model_dump(include=_IDS) for row in rows if row.trace_key and row.sample_id}
    if len(only) == 1 and ids:
        ids[""] = next(iter(ids.values()))
    completed = (row if row.subject else row.model_copy(update=ids.get(row.trace_key, {})) for row in rows)
    # A run may have taken only some of its snapshot's cases.
    ran = {row.subject for row in earlier if row.made_kind == "run" and not only}
    told = (row for row in completed if not (ran and row.subject) or row.subject in ran)
    return sorted(told, key=lambda row: (row.at, row.made_id, row.source_id))


def _about(store: Store, id_: str) -> list[LineageRow]:
    """The rows of the request that has this id, or that was made from a trace or fragment that has it."""
    # A query each, so that each can use its index.
    for column in ("request_id", "sample_id"):
        if rows := store.where(LineageRow, f"{column} = {{id:String}}", id=id_):
            break
    else:
        rows = store.where(LineageRow, "source_id = {id:String} AND made_kind = 'request'", id=id_)
    requests = store.among(LineageRow, "made_id", {row.made_id for row in rows if row.made_kind == "request"})
    return [*rows, *requests]


def _walk(store: Store, start: set[str], near: str, far: str, only: set[str]) -> Iterator[LineageRow]:
    condition = f"{near} IN {{ids:Array(String)}}" + (f" AND ({_OF_THESE_SUBJECTS})" if only else "")
    seen, frontier = set(start), start
    while frontier:
        rows = [
            row
            for ids in chunks(frontier)
            for row in store.where(LineageRow, condition, ids=ids, only=["", *only])
        ]
        yield from rows
        if only:
            only |= {getattr(row, far) for row in rows if row.made_kind == row.source_kind == "case"}
        frontier = {getattr(row, far) for row in rows} - seen
        seen |= frontier
