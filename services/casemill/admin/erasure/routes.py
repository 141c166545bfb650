"""The API for erasure: a preview, the order, and its receipt."""

from fastapi import APIRouter

from casemill.admin.erasure import copies, footprint, purge
from casemill.admin.erasure.failures import raise_if_failed
from casemill.admin.erasure.footprint import Footprint
from casemill.admin.erasure.marks import marks
from casemill.admin.erasure.stage import Eraser
from casemill.admin.erasure.tables import Erasure, already_erased
from casemill.lib.errors import BadInput, NotFound
from casemill.lib.ids import derive_id
from casemill.platform.db.tombstones import Tombstone, mark
from casemill.platform.stage import Context, Outcome
from casemill.platform.web.auth import Admin
from casemill.review.curation.public import CaseRow
from casemill_contracts.api.erasure import ErasureReceipt, ErasureSubject
from casemill_contracts.events.erasures import ErasureOrdered
from casemill_contracts.topics import ERASURE_ORDERS

router = APIRouter(prefix="/v1/erasures", tags=["erasure"])

KEPT = (
    "Lineage, the audit log and snapshot manifests keep ids and hashes, but no text.",
    "Reports and drift profiles keep their figures. A report on an erased case is marked as not reproducible.",
)


def _find(context: Context, subject: ErasureSubject) -> tuple[str, Footprint]:
    stored, found = _search(context, subject)
    earlier = already_erased(context.store, subject.scope, [stored, _recorded(context, subject, stored)])
    if earlier and not earlier.finished_at:
        # It failed half way, and may have removed the rows by which the rest would be found.
        found = footprint.follow(
            context.store, found | footprint.erased_by(context.store, earlier.erasure_id)
        )
    return stored, found


def _search(context: Context, subject: ErasureSubject) -> tuple[str, Footprint]:
    if subject.app and subject.scope != "request":
        raise BadInput(f"A {subject.scope} is erased from every application. Leave out --app.")
    if subject.scope in ("session", "user"):
        stored = context.key.pseudonym(subject.id)
        return stored, footprint.find(context.store, subject.scope, stored)
    stored = context.redactor.identifier(subject.id)
    if subject.scope == "case":
        case = context.store.first(CaseRow, "case_id = {id:String} AND label_id != ''", id=stored)
        if case:
            raise BadInput(f"That case is a copy of a request. Erase it with --request {case.request_id}.")
    elif subject.app is None and len(apps := footprint.apps_with_request(context.store, stored)) > 1:
        raise BadInput(
            f"Several applications have a request with that id: {', '.join(apps)}. Name one with --app."
        )
    return stored, footprint.find(context.store, subject.scope, stored, subject.app)


def _recorded(context: Context, subject: ErasureSubject, stored: str) -> str:
    """The id as the order and the audit log keep it. Only a case's is our own."""
    return stored if subject.scope == "case" else context.key.hidden(stored)


def _without_erasing(
    context: Context, subject: ErasureSubject, stored: str, found: Footprint
) -> ErasureReceipt:
    store = context.store
    rows, earlier = (
        purge.count_rows(store, found),
        already_erased(store, subject.scope, [stored, _recorded(context, subject, stored)]),
    )
    erased = footprint.erased_by(store, earlier.erasure_id) if earlier else Footprint()
    return ErasureReceipt(
        state="preview" if rows else "nothing_found",
        scope=subject.scope,
        requests=rows.get("requests", 0),
        rows=rows,
        label_studio_tasks=sum(copy.deleted_at is None for copy in copies.in_label_studio(store, found)),
        erased_earlier=earlier.finished_at if earlier else None,
        kept=KEPT,
        out_of_reach=[
            *copies.left_in_label_studio(store, erased),
            *copies.out_of_reach(context, found, erased),
        ],
    )


@router.post("/preview")
def preview(subject: ErasureSubject, caller: Admin) -> ErasureReceipt:
    """What erasing a request, a session, a user or a written case would remove."""
    return _without_erasing(caller.context, subject, *_find(caller.context, subject))


@router.post("")
def erase(subject: ErasureSubject, caller: Admin) -> ErasureReceipt:
    """Order an erasure. Poll its receipt until it is `erased`; settle first to include traffic in flight."""
    context = caller.context
    stored, found = _find(context, subject)
    recorded = _recorded(context, subject, stored)
    caller.audit(f"erase.{subject.scope}", [recorded])
    now = context.now()
    erasure_id = derive_id("era", subject.scope, recorded, now)
    order = Erasure(
        erasure_id=erasure_id,
        scope=subject.scope,
        subject=recorded,
        by=caller.name,
        ordered_at=now,
        marked=True,
    )
    if not found.keys():
        if subject.scope in ("user", "session"):  # a trace that still runs may name them only at its end
            order = order.model_copy(update={"finished_at": now, "ids_hashed": True})
            stone = Tombstone(key=mark(erasure_id), kind="mark", erasure_id=erasure_id, at=now)
            context.store.insert([order, stone])
            context.store.barrier.refresh()
        return _without_erasing(context, subject, stored, found)
    context.pipeline.commit(
        "erasure.order",
        Outcome(
            rows=[
                *footprint.tombstones(found, erasure_id, now),
                *marks(context.store, found, order, now),
                order,
            ],
            events=[ErasureOrdered(erasure_id=erasure_id)],
        ),
    )
    return receipt(erasure_id, caller)


@router.get("/{erasure_id}")
def receipt(erasure_id: str, caller: Admin) -> ErasureReceipt:
    """An erasure's receipt. It says `erased` only once the bytes are off the disk; a failure is a 500."""
    context, store = caller.context, caller.context.store
    order = store.first(Erasure, "erasure_id = {id:String}", id=erasure_id)
    if order is None:
        raise NotFound("No erasure has that id.")
    if not order.finished_at:
        raise_if_failed(store, f"Erasure {erasure_id}", Eraser.name, ERASURE_ORDERS, order.ordered_at)
    erased = footprint.erased_by(store, erasure_id)
    deleted = (copy.deleted_at for copy in copies.in_label_studio(store, erased))
    return ErasureReceipt(
        erasure_id=erasure_id,
        state="erased" if order.finished_at else "erasing",
        scope=order.scope,
        requests=order.removed.get("requests", 0),
        rows=order.removed,
        label_studio_tasks=sum(at >= order.ordered_at for at in deleted if at),
        finished_at=order.finished_at,
        kept=KEPT,
        out_of_reach=[*copies.left_in_label_studio(store, erased), *copies.out_of_reach(context, erased)],
    )
