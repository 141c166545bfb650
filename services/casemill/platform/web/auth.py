"""Who is calling. Every route takes one of the annotations at the end of this module."""

import re
from base64 import b64decode
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote_plus

from fastapi import Depends, Request
from fastapi.dependencies.models import Dependant
from starlette.concurrency import run_in_threadpool

from casemill.lib.errors import Forbidden, Unauthenticated
from casemill.platform.db.store import Store
from casemill.platform.hooks import Hook
from casemill.platform.stage import Context
from casemill.platform.tables.access import AuditRow, TokenRow
from casemill.platform.web.refused_tokens import Cause, Refusals, explained
from casemill.platform.web.tokens import SECRET, Tokens
from casemill_contracts.api.access import Role

SESSION_COOKIE = "casemill_session"

_PLACEHOLDER = re.compile(r"[$%<{`].*|(YOUR_|CASEMILL_)?TOKEN", re.DOTALL)
_AROUND = " \t\r\n\"'"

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

    def require(self, *roles: Role) -> None:
        if not self.may(*roles):
            needed = " or ".join((*roles, Role.ADMIN))
            raise Forbidden(f"This needs the role {needed}; your token has the role {self.role}.")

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
        header = self._header(request)
        if _bearer(header) is None and (cookie := request.cookies.get(SESSION_COOKIE)):
            refuse_cross_site(request)
            header = f"Bearer {cookie}"
        caller = authenticate(request.app.state.context, header, self.roles)
        if request.method == "GET":
            caller = replace(caller, context=caller.context.for_one_read())
        request.state.caller = caller
        caller.require(*self.roles)
        if caller.context.tenants and not is_tenant_aware(request.scope["endpoint"]):
            raise Forbidden(
                "This covers all tenants, and your token is limited to some. Use a token without that limit."
            )
        return caller

    def _header(self, request: Request) -> str:
        return request.headers.get("authorization", "")


class AllowMany(Allow):
    """For a route that is called hundreds of times a second. Only a call that needs the store takes a thread."""

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        context, admit = request.app.state.context, super().__call__
        token = context.shared(Tokens).in_memory(_bearer(self._header(request)) or "")
        if token and token.role in (*self.roles, Role.ADMIN) and token.valid_at(context.now()):
            return admit(request)
        return await run_in_threadpool(admit, request)


class AllowWebhook(Allow):
    """For senders that can set no header. They turn `https://casemill:TOKEN@host` into Basic authentication.

    A browser may remember such a password and send it for any site, so the route must change nothing.
    """

    def _header(self, request: Request) -> str:
        scheme, _, encoded = (header := super()._header(request)).partition(" ")
        if scheme.lower() == "basic":
            with suppress(ValueError):
                return f"Bearer {b64decode(encoded).decode().partition(':')[2]}"
        return header


def guard_of(dependant: Dependant) -> Allow | None:
    """Whom a route admits; None if it needs no token."""
    if isinstance(dependant.call, Allow):
        return dependant.call
    return next(filter(None, map(guard_of, dependant.dependencies)), None)


def authenticate(context: Context, header: str, roles: tuple[Role, ...]) -> Caller:
    """Whose an Authorization header is, over HTTP or gRPC. Refusals are counted if `roles` are a sender's."""
    secret = _bearer(header)
    token = context.shared(Tokens).find(secret) if secret else None

    def count(cause: Cause) -> None:
        if roles == (Role.INGEST,):
            context.shared(Refusals).count(cause, token.name if token else "")

    if token is None or token.kind == "link" or not token.valid_at(context.now()):
        count(cause := _why_invalid(token) if token else _why_unknown(header, secret))
        raise Unauthenticated(explained(cause))
    caller = Caller(token.name, token.role, context.within(token.tenants))
    if not caller.may(*roles):
        count("wrong_role")
    return caller


def _bearer(header: str) -> str | None:
    """Some exporters pass OTEL_EXPORTER_OTLP_HEADERS on with its `%20`, and an env file keeps its quotes."""
    scheme, _, secret = unquote_plus(header).strip(_AROUND).partition(" ")
    if scheme.lower() == "bearer":
        return secret.strip(_AROUND)
    return scheme if SECRET.fullmatch(scheme) else None


def _why_unknown(header: str, secret: str | None) -> Cause:
    if secret is None:
        return "not_bearer" if header.strip() else "no_header"
    if not secret:
        return "empty"
    if _PLACEHOLDER.fullmatch(secret):
        return "unexpanded"
    return "unknown" if SECRET.fullmatch(secret) else "link" if "/signin" in secret else "malformed"


def _why_invalid(token: TokenRow) -> Cause:
    return "link" if token.kind == "link" else "revoked" if token.revoked_at else "expired"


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
BusySender = Annotated[Caller, Depends(AllowMany(Role.INGEST))]
Viewer = Annotated[Caller, Depends(Allow(*READERS))]
"""May see aggregates and text-free facts."""
Webhook = Annotated[Caller, Depends(AllowWebhook(*READERS))]
Labeler = Annotated[Caller, Depends(Allow(Role.LABELER, Role.CURATOR))]
Curator = Annotated[Caller, Depends(Allow(Role.CURATOR))]
Releaser = Annotated[Caller, Depends(Allow(Role.RELEASE))]
TextReader = Annotated[Caller, Depends(Allow(Role.CURATOR, Role.RELEASE))]
"""May read the text of samples, cases and replay outputs, and decide on alerts."""
Admin = Annotated[Caller, Depends(Allow())]
