"""Records what each import brought, and keeps imports and undos out of each other's way."""

import re
import secrets
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TypeVar

from casemill.lib.errors import Conflict, Unavailable
from casemill.platform.db.store import Store
from casemill.platform.db.times import MOMENT
from casemill.platform.stage import Context, Outcome
from casemill.platform.tables.data_quality import DataFault
from casemill.platform.web.auth import Caller
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.imports.tables import ImportItem, ImportRow, UndoRow, find_import
from casemill.traffic.ingest.keys import feedback_id, fragment_id, trace_key
from casemill_contracts.api.ingest import ListedImport, NewImport
from casemill_contracts.base import Event
from casemill_contracts.events.erasures import UndoOrdered
from casemill_contracts.raw import RawEvent, RawFeedback, RawFragment
from casemill_contracts.topics import UNDO_ORDERS

E = TypeVar("E", bound=RawEvent)

_FILES_KEPT = 100
_UNDO_SECONDS = 60.0
_UNDONE = "That import has been undone. Start a new one."


def begin(caller: Caller, new: NewImport, *, implied: bool = False) -> ImportRow:
    context = caller.context
    names = [context.redactor.text(re.split(r"[/\\]", path)[-1]) for path in new.files[:_FILES_KEPT]]
    row = ImportRow(
        import_id=f"imp_{secrets.token_hex(6)}",
        started_at=context.now(),
        by=caller.name,
        tenants=context.tenants,
        files=tuple(names),
        app=context.redactor.identifier(new.app) if new.app else "",
        implied=implied,
    )
    context.store.insert([row])
    return row


def meant_by(caller: Caller, import_id: str | None) -> list[ImportRow]:
    """The import of that id, or without one, those that the caller has open. Two first batches can race."""
    if import_id:
        row = find_import(caller.context, import_id)
        if row.by != caller.name:
            raise Conflict("That import is another token's. Start one of your own.")
        return [row]
    own = "implied AND NOT closed AND by = {by:String} AND import_id NOT IN (SELECT import_id FROM import_undos)"
    return caller.context.store.unfiltered.where(ImportRow, f"{own} ORDER BY started_at", by=caller.name)


def items_of(import_id: str, batch: Batch, sent: Sequence[Event]) -> Iterator[ImportItem]:
    """`sent` are the events before screening, which leaves out feedback that is stored already."""
    item, key = partial(ImportItem, import_id=import_id), batch.key
    for event in batch.outcome.events:
        if isinstance(event, RawFragment):
            ids = {"key": fragment_id(key, event.fragment), "trace_key": trace_key(key, event.trace)}
            yield item(kind="fragment", arrived_at=event.arrived_at, **ids)
    for event in {id(each): each for each in (*sent, *batch.outcome.events)}.values():
        if isinstance(event, RawFeedback):
            yield item(kind="feedback", key=feedback_id(key, event), arrived_at=event.arrived_at)
    for row in batch.outcome.rows:
        if isinstance(row, DataFault):
            yield item(kind="fault", key=row.subject, arrived_at=batch.now)


def _undos_in_the_way(context: Context, row: ImportRow) -> list[UndoRow]:
    condition = "finished_at IS NULL OR import_id = {id:String}"
    return context.store.unfiltered.where(UndoRow, condition, id=row.import_id)


def wait_for_undos(context: Context, row: ImportRow) -> None:
    """An undo would delete a row that comes again while it works."""
    if undos := _undos_in_the_way(context, row):
        if any(undo.import_id == row.import_id for undo in undos):
            raise Conflict(_UNDONE)
        context.pipeline.settle(_UNDO_SECONDS, through=UNDO_ORDERS)
        if undos := _undos_in_the_way(context, row):
            raise _try_again(undos[0])


def refuse_if_overtaken(caller: Caller, row: ImportRow) -> None:
    """For a batch that was on its way when an undo was ordered."""
    if undos := _undos_in_the_way(caller.context, row):
        if own := next((undo for undo in undos if undo.import_id == row.import_id), None):
            _order(caller.context, own)  # again, for this batch
            raise Conflict(_UNDONE)
        raise _try_again(undos[0])


def _try_again(undo: UndoRow) -> Unavailable:
    return Unavailable(
        f"An import is being undone. `casemill imports undo {undo.import_id}` waits for that; then import again."
    )


def order_undo(caller: Caller, listed: ListedImport, unfinished: UndoRow | None) -> None:
    """An order that is unfinished is given again, in case it failed or a crash cut off its event."""
    facts = listed.model_dump(include={"import_id", "app", "requests", "feedback"})
    if unfinished:
        caller.context.pipeline.commit(
            "ingest.undo", Outcome(events=[UndoOrdered(undo_id=unfinished.undo_id)])
        )
    else:
        _order(caller.context, UndoRow(undo_id="", by=caller.name, ordered_at=caller.context.now(), **facts))


def _order(context: Context, like: UndoRow) -> None:
    fresh = {"undo_id": f"und_{secrets.token_hex(10)}", "ordered_at": context.now(), "finished_at": None}
    undo = like.model_copy(update=fresh)
    context.pipeline.commit("ingest.undo", Outcome(rows=[undo], events=[UndoOrdered(undo_id=undo.undo_id)]))


def not_undone(context: Context, events: Sequence[E]) -> Sequence[E]:
    """Without those of undone imports, which Kafka may deliver again. The same row in a new import passes."""
    times = [event.arrived_at for event in events if event.origin == "import"]
    if not times:
        return events
    undone = context.store.unfiltered.where(
        ImportItem,
        f"import_id IN (SELECT import_id FROM import_undos) AND kind != 'fault' "
        f"AND arrived_at BETWEEN {{first:{MOMENT}}} AND {{last:{MOMENT}}} SETTINGS final = 0",
        first=min(times),
        last=max(times),
    )
    if not undone:
        return events
    gone = {(item.arrived_at, item.trace_key) for item in undone}
    return [
        event
        for event in events
        if event.origin != "import"
        or (event.arrived_at, trace_key(context.key, event.trace) if isinstance(event, RawFragment) else "")
        not in gone
    ]


def state_of(store: Store, imports: Sequence[ImportRow]) -> tuple[str, ...] | None:
    """It changes whenever one of these gets more rows."""
    ids = [row.import_id for row in imports]
    sql = (
        "SELECT toString((count(), max(arrived_at))) FROM import_items WHERE import_id IN {ids:Array(String)}"
    )
    return (store.unfiltered.scalar(sql, ids=ids), *ids) if ids else None
