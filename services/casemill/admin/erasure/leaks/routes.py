"""Flags on leaked words, in the API and in the console."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from casemill.admin.erasure.leaks.flags import decide, flag_in_request
from casemill.admin.erasure.leaks.listing import leaks, shown_leak
from casemill.admin.erasure.leaks.rate import leak_rate
from casemill.platform.web.auth import Curator, Viewer, tenant_aware
from casemill.platform.web.pages import page, see_other
from casemill.platform.web.paging import paged
from casemill.platform.web.responses import JsonLines
from casemill.platform.web.scope import InView, scoped
from casemill_contracts.api.leaks import (
    LeakDecision,
    LeakPeriod,
    LeakRate,
    LeakReceipt,
    ListedLeak,
    NewLeak,
    ShownLeak,
)

router = APIRouter(prefix="/v1", tags=["leaks"])
pages = APIRouter(prefix="/leaks", include_in_schema=False)


@router.post("/leaks")
@tenant_aware
def flag_words(wanted: NewLeak, caller: Curator) -> LeakReceipt:
    """Flag words in a request or a sample. Whatever holds them is withheld until a curator decides."""
    return LeakReceipt(leak_id=flag_in_request(caller, wanted))


@router.get("/leaks")
def list_leaks(caller: Viewer) -> JsonLines[ListedLeak]:
    """The flags on words, without the words. Those that await a decision come first."""
    return JsonLines[ListedLeak](leaks(caller.context.store))


@router.get("/leaks/{leak_id}")
def show_leak(leak_id: str, caller: Curator) -> ShownLeak:
    """A flag, with its words in the flagged request while it awaits a decision."""
    return shown_leak(caller, leak_id)


@router.post("/leaks/{leak_id}/decisions")
def decide_leak(leak_id: str, decision: LeakDecision, caller: Curator) -> ListedLeak:
    """Confirm a flag, which removes its words everywhere; reject it; or stop removing them from later traffic."""
    return decide(caller, leak_id, decision)


@router.get("/leak-rate")
def get_leak_rate(wanted: Annotated[LeakPeriod, Query()], caller: Viewer) -> LeakRate:
    """The share of requests with a leak, estimated from the flags on random samples."""
    return leak_rate(caller.context.store, wanted)


@pages.get("")
@scoped(app=False)
def leaks_page(request: Request, caller: Viewer, view: InView) -> Response:
    store = caller.context.store
    listed, rate = leaks(store), leak_rate(store, LeakPeriod(since=view.since, until=view.until))
    states = [leak.state for leak in listed]
    return page(request, "erasure/leaks.html", leaks=paged(request, listed), states=states, rate=rate)


@pages.post("")
@tenant_aware
def flag_on_page(wanted: Annotated[NewLeak, Form()], caller: Curator) -> Response:
    leak_id = flag_in_request(caller, wanted)
    return see_other("/requests" if caller.context.tenants else f"/leaks/{leak_id}")


@pages.get("/{leak_id}")
def leak_page(request: Request, leak_id: str, caller: Curator) -> Response:
    return page(request, "erasure/leak.html", leak=shown_leak(caller, leak_id))


@pages.post("/{leak_id}")
def decide_on_page(leak_id: str, decision: Annotated[LeakDecision, Form()], caller: Curator) -> Response:
    decide(caller, leak_id, decision)
    return see_other(f"/leaks/{leak_id}")
