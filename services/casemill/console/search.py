"""The search box: an id leads to its page, a name or a condition to its requests, and anything else is a phrase."""

import re
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, Query, Response

from casemill.console.hashes import by_hash
from casemill.lib.errors import BadInput, NotFound
from casemill.platform.stage import Context
from casemill.platform.tables.lineage import LineageRow
from casemill.platform.web.auth import Caller, Viewer, tenant_aware
from casemill.platform.web.pages import link, see_other
from casemill.platform.web.scope import ALL_TIME
from casemill.traffic.assembly.public import redacted_phrase, requests_named, stored_conditions, topics_called
from casemill.traffic.redaction.public import may_read
from casemill_contracts.api.assembly import MAX_PHRASE_CHARS
from casemill_contracts.conditions import equals, looks_like_condition, split_conditions

router = APIRouter(include_in_schema=False)

_ID = re.compile(r"(?=.*[0-9_-])[!#-~]+")
_PAGES = {
    "case": "/cases/{}",
    "alert": "/drift/alerts/{}",
    "task": "/labeling/tasks/{}",
    "release": "/releases/{}",
}


@router.get("/search")
@tenant_aware
def search(caller: Viewer, q: Annotated[str, Query(max_length=MAX_PHRASE_CHARS)] = "") -> Response:
    if address := _address(caller, q.strip()):
        return see_other(address)
    needs = "Searching for a phrase needs a role that may read text: curator, release or admin."
    if _ID.fullmatch(q.strip()):
        raise NotFound(f"Nothing has that id or name. {needs}")
    raise NotFound(f"{needs} No id or name matches it.")


@router.post("/search")
@tenant_aware
def search_form(caller: Viewer, q: Annotated[str, Form(max_length=MAX_PHRASE_CHARS)] = "") -> Response:
    """The box posts, so that what was typed is in no address, and so in no history or proxy's log."""
    return search(caller, q)


def _address(caller: Caller, typed: str) -> str | None:
    context = caller.context
    if not typed:
        return "/requests"
    if len(typed) > 2 and typed[0] + typed[-1] in ('""', "“”"):
        return _of_phrase(caller, typed[1:-1])
    return (
        _of_topic(context, typed)
        or _of_id(context, typed)
        or _of_condition(context, typed)
        or _of_phrase(caller, typed)
    )


def _of_topic(context: Context, typed: str) -> str | None:
    return next((f"/topics/{key}" for key in topics_called(context, typed)), None)


def _of_id(context: Context, typed: str) -> str | None:
    is_prose = " " in typed or not typed.removesuffix("…").isascii()
    is_named = typed in context.settings.privacy.organisations
    if is_prose and not is_named and redacted_phrase(context, typed) != " ".join(typed.split()):
        typed = context.key.pseudonym(typed)  # prose with a personal value, which no query may hold
    field, requests = requests_named(context, typed)
    if len(requests) == 1 and field == "id":
        return f"/requests/{requests[0].trace_key}"
    if field == "session" and len({each.app for each in requests}) == 1:
        return link(f"/sessions/{requests[0].session_id}", app=requests[0].app)
    if field:
        return link("/requests", since=ALL_TIME, where=stored_conditions(context, [equals(field, typed)]))
    stored = context.redactor.identifier(typed)
    if hashed := by_hash(context.store, typed):
        return hashed[1]
    if made := context.store.first(LineageRow, "made_id = {id:String} AND made_kind != 'request'", id=stored):
        own_page = _PAGES.get(made.made_kind)
        return own_page.format(quote(stored, safe="")) if own_page else link("/lineage", id=stored)
    return None


def _of_condition(context: Context, typed: str) -> str | None:
    if not looks_like_condition(typed):
        return None
    try:
        conditions = split_conditions([typed])
    except ValueError as error:
        raise BadInput(
            f"That condition is not valid: {error}. To search for it as a phrase, put it in double quotes."
        ) from None
    return link("/requests", since=ALL_TIME, where=stored_conditions(context, conditions))


def _of_phrase(caller: Caller, phrase: str) -> str | None:
    if not may_read(caller):
        return None
    return link("/requests", since=ALL_TIME, search=redacted_phrase(caller.context, phrase))
