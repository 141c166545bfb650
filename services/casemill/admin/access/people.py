"""The page on which an admin invites, lists and revokes people and tokens."""

import threading
from difflib import get_close_matches
from itertools import groupby
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Form, Request, Response
from pydantic import BeforeValidator

from casemill.admin.access import routes
from casemill.admin.access.holders import takes_last_admin, working
from casemill.lib.errors import Conflict
from casemill.platform.stage import Context
from casemill.platform.tables.access import TokenRow
from casemill.platform.web.addresses import came_from
from casemill.platform.web.auth import Admin, Caller
from casemill.platform.web.issued import show_once
from casemill.platform.web.pages import page, see_other
from casemill_contracts.api.access import Grant, NewToken, Role

router = APIRouter(prefix="/people", include_in_schema=False)

_revoking = threading.Lock()
"""Two admins who revoke each other at once must not both succeed."""
_ROLES = {
    Role.VIEWER: "sees metrics and requests, but no text",
    Role.LABELER: "labels one conversation at a time",
    Role.CURATOR: "reads text; runs labeling and test cases",
    Role.RELEASE: "reads text; replays, judges and releases",
    Role.ADMIN: "may do everything",
    Role.INGEST: "only sends traffic and feedback",
}


def _tidied(form: object) -> object:
    """Tenants come one on a line, since a company's name may hold a comma."""
    if not isinstance(form, dict):
        return form
    fields = {name: value.strip() if isinstance(value, str) else value for name, value in form.items()}
    lines = (line.strip() for text in fields.get("tenants", ()) for line in str(text).splitlines())
    return {name: value for name, value in fields.items() if value} | {"tenants": list(filter(None, lines))}


def _holder(row: TokenRow) -> tuple[str, str, tuple[str, ...]]:
    return row.name, row.role, row.tenants


def _require_same_access(caller: Caller, grant: Grant) -> None:
    """Another link or token of the same access is fine: a second browser, or a rotation."""
    for row in working(caller.context):
        if row.name == grant.name and (row.role, set(row.tenants)) != (grant.role, set(grant.tenants)):
            tenants = ", ".join(row.tenants) or "all tenants"
            raise Conflict(
                f"{row.name} already has the role {row.role} for {tenants}, and would keep it. "
                "Revoke that first, or choose another name."
            )


def _without_traffic(context: Context, rows: list[TokenRow]) -> dict[str, str | None]:
    """The tenants of these that no request has, each with one that is spelled nearly so."""
    if not (named := {tenant for row in rows for tenant in row.tenants}):
        return {}
    known = {row["tenant"] for row in context.store.query("SELECT DISTINCT tenant FROM requests")}
    folded = {tenant.casefold(): tenant for tenant in known}
    return {
        tenant: next((folded[near] for near in get_close_matches(tenant.casefold(), folded, 1, 0.8)), None)
        for tenant in named
        if known.isdisjoint((tenant, context.key.pseudonym(tenant)))
    }


@router.get("")
def people_page(request: Request, caller: Admin) -> Response:
    rows = working(caller.context)
    signing_in = sorted((row for row in rows if row.kind != "token"), key=_holder)
    return page(
        request,
        "access/people.html",
        people=[list(group) for _, group in groupby(signing_in, _holder)],
        tokens=sorted((row for row in rows if row.kind == "token"), key=_holder),
        roles=_ROLES,
        without_traffic=_without_traffic(caller.context, rows),
    )


@router.post("/links")
def invite(
    request: Request, grant: Annotated[Grant, Form(), BeforeValidator(_tidied)], caller: Admin
) -> Response:
    _require_same_access(caller, grant)
    link = routes.create_link(request, grant, caller).url
    return show_once(caller.context, see_other("/people"), link.rpartition("=")[2])


@router.post("/tokens")
def issue(
    request: Request, grant: Annotated[NewToken, Form(), BeforeValidator(_tidied)], caller: Admin
) -> Response:
    """The pages that wait for traffic have this form too."""
    _require_same_access(caller, grant)
    back = came_from(request) or ""
    back = back if urlsplit(back).path in ("/", "/traffic") else "/people"
    return show_once(caller.context, see_other(back), routes.create_token(grant, caller).token)


@router.post("/revocations")
def revoke(name: Annotated[str, Form()], caller: Admin) -> Response:
    with _revoking:
        if takes_last_admin(working(caller.context), lambda row: row.name == name):
            raise Conflict(f"{name} is the only admin. Invite another, and wait until they have signed in.")
        routes.revoke_tokens(name, caller)
    return see_other("/people")
