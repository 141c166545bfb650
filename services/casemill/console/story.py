"""Following the lineage from an id, in both directions."""

from collections.abc import Iterator

from casemill.platform.db.store import Store, chunks
from casemill.platform.tables.lineage import LineageRow

_OF_ONE_SUBJECT = {"request", "draw", "sample", "task", "label", "case", "decision", "result", "output"}


# A case's relatives belong to its story. A snapshot's do only if they hold it, and then they have its link.
_OF_THESE_SUBJECTS = """
    if(made_kind = source_kind AND made_kind IN ('case', 'snapshot'), made_kind = 'case',
       if(sample_id = '', case_id, sample_id) IN {only:Array(String)})
"""


_IDS = {"request_id", "sample_id"}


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
