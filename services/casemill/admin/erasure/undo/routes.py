"""The API for listing imports and undoing one."""

from typing import Annotated

from fastapi import APIRouter, Depends

from casemill.admin.erasure.failures import raise_if_failed
from casemill.admin.erasure.undo.listing import listed
from casemill.admin.erasure.undo.reach import reach_of
from casemill.admin.erasure.undo.stage import Undoer
from casemill.lib.errors import Conflict, Forbidden
from casemill.platform.web.auth import READERS, Allow, Caller, Sender, tenant_aware
from casemill.platform.web.responses import JsonLines
from casemill.traffic.ingest.public import ImportRow, UndoRow, find_import, latest_undos, order_undo
from casemill_contracts.api.access import Role
from casemill_contracts.api.ingest import ListedImport, UndoEffect, UndoOrder, UndoReceipt
from casemill_contracts.topics import UNDO_ORDERS

router = APIRouter(prefix="/v1/imports", tags=["traffic"])

SenderOrViewer = Annotated[Caller, Depends(Allow(Role.INGEST, *READERS))]


@router.get("/history")
@tenant_aware
def list_imports(caller: SenderOrViewer) -> JsonLines[ListedImport]:
    """Every import, newest first. A token that is limited to tenants sees those made within them."""
    store = caller.context.store.unfiltered
    rows = store.where(ImportRow, "1 ORDER BY started_at DESC")
    return JsonLines[ListedImport](
        listed(store, [row for row in rows if row.is_seen_by(caller.context.tenants)])
    )


@router.get("/history/{import_id}")
@tenant_aware
def show_import(import_id: str, caller: SenderOrViewer) -> ListedImport:
    """One import, with how many requests and how much feedback its rows gave."""
    return listed(caller.context.store.unfiltered, [find_import(caller.context, import_id)])[0]


def _undo_of(caller: Caller, import_id: str) -> UndoRow | None:
    if find_import(caller.context, import_id).by != caller.name and not caller.may():
        raise Forbidden("Another token made that import. Undoing it needs the role admin.")
    return latest_undos(caller.context.store, [import_id]).get(import_id)


def _receipt(undo: UndoRow) -> UndoReceipt:
    return UndoReceipt(
        **dict(undo.effect or UndoEffect()),
        import_id=undo.import_id,
        state="undone" if undo.finished_at else "undoing",
        undone_at=undo.finished_at,
    )


@router.get("/history/{import_id}/undo")
@tenant_aware
def undo_receipt(import_id: str, caller: Sender) -> UndoReceipt:
    """What undoing an import would remove, or once it is ordered, what it removes. A failure is a 500."""
    store = caller.context.store.unfiltered
    if (undo := _undo_of(caller, import_id)) is None:
        return UndoReceipt(**dict(reach_of(store, import_id).effect), import_id=import_id, state="preview")
    if not undo.finished_at:
        raise_if_failed(store, f"Undoing {import_id}", Undoer.name, UNDO_ORDERS, undo.ordered_at)
    return _receipt(undo)


@router.post("/history/{import_id}/undo")
@tenant_aware
def undo_import(import_id: str, order: UndoOrder, caller: Sender) -> UndoReceipt:
    """Take an import back, with all that was made of it. Poll the receipt until it is `undone`.

    A sender may undo its own import. Another's, or one that would lose people's work, needs an admin.
    """
    undo = _undo_of(caller, import_id)
    unchecked = undo is None and not (order.discard_work and caller.may())
    if unchecked and (work := reach_of(caller.context.store.unfiltered, import_id).effect.work):
        lost = f"It would delete people's work ({', '.join(work)})"
        if not caller.may():
            raise Forbidden(f"{lost}, so undoing it needs the role admin.")
        raise Conflict(f"{lost}, so nothing was undone. Confirm it with --yes, or with `discard_work`.")
    if not (undo and undo.finished_at):
        caller.audit("import.undo", [import_id])
        order_undo(caller, show_import(import_id, caller), undo)
    return _receipt(latest_undos(caller.context.store, [import_id])[import_id])
