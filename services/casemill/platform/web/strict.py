"""What FastAPI would let pass: parameters that a route does not have, and bodies of any size from anyone."""

from collections import Counter
from typing import get_args, get_origin

from fastapi import Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Param, Query
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from casemill.lib.errors import BadInput, CasemillError
from casemill.lib.files.json_size import JsonSize
from casemill.lib.files.json_text import MAX_VALUES
from casemill.platform.web.addresses import PAGE_PARAMETER
from casemill.platform.web.auth import guard_of
from casemill.platform.web.paths import FOR_PROGRAMS, MONITORING

MAX_BODY_BYTES = 256 * 2**20
_UNCHECKED_BYTES = 2**20
# Exporters, monitors and links in a chat add parameters of their own, and these routes have no filter.
ANY_QUERY = ("/v1/traces", "/v1/logs", "/v1/metrics", *MONITORING, "/signin", "/")


async def refuse_unknown_parameters(request: Request) -> None:
    """A filter that is passed over would give more than was asked for."""
    if not request.scope["query_string"] or request.url.path in ANY_QUERY:
        return
    fields = get_flat_params(request.scope["route"].dependant)
    repeatable = {
        each.alias: takes_many(each.field_info.annotation)
        for each in fields
        if not _is_elsewhere(each.field_info)
    }
    if not request.url.path.startswith(FOR_PROGRAMS):
        view = getattr(request.state, "view", None)
        framed = [*(view.names if view else ()), *filter(PAGE_PARAMETER.fullmatch, request.query_params)]
        repeatable = dict.fromkeys(framed, False) | repeatable
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if name not in repeatable:
            known = f"It takes: {', '.join(repeatable)}." if repeatable else "It takes none."
            raise BadInput(f"This address has no parameter {name[:40]!r}. {known}")
        if count > 1 and not repeatable[name]:
            raise BadInput(f"The parameter {name} takes one value, and was given {count}.")


def takes_many(annotation: object) -> bool:
    return get_origin(annotation) in (list, tuple) or any(map(takes_many, get_args(annotation)))


def _is_elsewhere(info: object) -> bool:
    """In the path, a header or a cookie. The fields of a model of the query carry no mark."""
    return isinstance(info, Param) and not isinstance(info, Query)


class BodyLimits:
    """FastAPI parses a body whole before it asks who sent it. Ingest reads its own, under its own limits."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size, json_size = 0, JsonSize()

        async def receive_within_limits() -> Message:
            nonlocal size
            message, route = await receive(), scope.get("route")
            if route is None or not getattr(route, "body_field", None):
                return message
            before, size = size, size + len(body := message.get("body", b""))
            if size > _UNCHECKED_BYTES:
                if before <= _UNCHECKED_BYTES:
                    await run_in_threadpool(_admit, Request(scope))
                if size > MAX_BODY_BYTES or json_size.add(body).values > MAX_VALUES:
                    limits = f"{MAX_BODY_BYTES >> 20} MiB or {MAX_VALUES:,} values"
                    raise HTTPException(413, f"The body is over {limits}. Send it in parts.")
            elif message.get("more_body"):
                json_size.add(body)
            return message

        await self._app(scope, receive_within_limits, send)


def _admit(request: Request) -> None:
    if (guard := guard_of(request.scope["route"].dependant)) is None:
        raise HTTPException(413, "The body is too large for this address.")
    try:
        guard(request)
    except CasemillError as error:  # while it reads a body, FastAPI passes only its own errors on
        raise HTTPException(error.status, str(error)) from None
