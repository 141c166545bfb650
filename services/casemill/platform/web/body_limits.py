"""Limits on a request's body, which FastAPI would read at any size and from anyone."""

from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from casemill.lib.errors import CasemillError
from casemill.lib.files.json_size import JsonSize
from casemill.lib.files.json_text import MAX_VALUES
from casemill.platform.web.auth import guard_of

MAX_BODY_BYTES = 256 * 2**20
_UNCHECKED_BYTES = 2**20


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
