"""Who is calling. Every route takes one of the annotations at the end of this module."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from fastapi.dependencies.models import Dependant

from casemill.lib.errors import Forbidden, Unauthenticated
from casemill.platform.db.store import Store
from casemill.platform.hooks import Hook
from casemill.platform.stage import Context
from casemill.platform.tables.access import AuditRow
from casemill.platform.web.tokens import Tokens
from casemill_contracts.api.access import Role

SESSION_COOKIE = "casemill_session"

TEXT_SHOWN = Hook[Callable[[Store, Collection[str], str, datetime], None]]()
"""Told whose text was shown, to whom and when. It follows the audit, so no page or export can forget it."""

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


def tenant_aware(endpoint: Endpoint) -> Endpoint:
    """Opens a route to tokens that are limited to tenants. Every other route refuses them.

    Their `caller.context.store` is filtered. Whatever the route reaches in another way, it must limit itself.
    """
    vars(endpoint)["tenant_aware"] = True
    return endpoint


def is_tenant_aware(endpoint: Callable[..., Any]) -> bool:
    return "tenant_aware" in vars(endpoint)


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    context: Context

    def may(self, *roles: Role) -> bool:
        return self.role is Role.ADMIN or self.role in roles

    def audit(self, action: str, subjects: Iterable[str]) -> None:
        """Record a read of text or a decision. Call it first: what cannot be recorded must not happen."""
        now, subjects = self.context.now(), set(subjects)
        self.context.store.insert(
            AuditRow(at=now, actor=self.name, role=self.role, action=action, subject=subject)
            for subject in subjects
        )
        if action.endswith((".read", ".export")):
            self.context.ask(TEXT_SHOWN)(self.context.store.unfiltered, subjects, self.name, now)


class Allow:
    """A dependency that admits admins and the given roles."""

    def __init__(self, *roles: Role) -> None:
        self.roles = roles

    def __call__(self, request: Request) -> Caller:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            secret = request.cookies.get(SESSION_COOKIE, "")
            if secret:
                refuse_cross_site(request)
        caller = authenticate(request.app.state.context, secret.strip())
        request.state.caller = caller
        if not caller.may(*self.roles):
            needed = " or ".join((*self.roles, Role.ADMIN))
            raise Forbidden(f"This needs the role {needed}; your token has the role {caller.role}.")
        if caller.context.tenants and not is_tenant_aware(request.scope["endpoint"]):
            raise Forbidden("This spans all tenants, and your token is limited to some. Use one that is not.")
        return caller


def guard_of(dependant: Dependant) -> Allow | None:
    """Whom a route admits; None if it needs no token."""
    if isinstance(dependant.call, Allow):
        return dependant.call
    return next(filter(None, map(guard_of, dependant.dependencies)), None)


def authenticate(context: Context, secret: str) -> Caller:
    if not secret:
        raise Unauthenticated(
            "Send a token as `Authorization: Bearer`. Make one with `casemill token create NAME --role ROLE`."
        )
    token = context.shared(Tokens).check(secret)
    if token is None or token.kind == "link":
        raise Unauthenticated(
            "The token is unknown, expired or revoked. Make one with `casemill token create`."
        )
    return Caller(token.name, token.role, context.within(token.tenants))


def refuse_cross_site(request: Request) -> None:
    """A browser adds the cookie to any site's form, but also says which site the form was on."""
    if request.method in ("GET", "HEAD"):
        return
    site = request.headers.get("sec-fetch-site")
    origin = request.headers.get("origin", "").partition("://")[2]
    if not (site == "same-origin" if site else origin == request.headers.get("host")):
        raise Forbidden("The request came from another site. Reload the console's page and try again.")


READERS = (Role.VIEWER, Role.CURATOR, Role.RELEASE)

Anyone = Annotated[Caller, Depends(Allow(*Role))]
Sender = Annotated[Caller, Depends(Allow(Role.INGEST))]
Viewer = Annotated[Caller, Depends(Allow(*READERS))]
"""May see aggregates and text-free facts."""
Labeler = Annotated[Caller, Depends(Allow(Role.LABELER, Role.CURATOR))]
Curator = Annotated[Caller, Depends(Allow(Role.CURATOR))]
Releaser = Annotated[Caller, Depends(Allow(Role.RELEASE))]
TextReader = Annotated[Caller, Depends(Allow(Role.CURATOR, Role.RELEASE))]
"""May read the text of samples, cases and replay outputs, and decide on alerts."""
Admin = Annotated[Caller, Depends(Allow())]
