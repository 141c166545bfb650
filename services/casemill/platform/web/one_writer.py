"""Has every request that writes carried out by the one console that holds the turn.

That one may write decisions only if it has held the turn from before the request read anything.
"""

import asyncio
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache

import httpx2 as httpx
from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from casemill.lib.errors import CasemillError, OutcomeUnknown, Unavailable
from casemill.platform.db.store import MAY_WRITE
from casemill.platform.stage import Context
from casemill.platform.web import forwarding
from casemill.platform.web.error_replies import error_reply
from casemill.platform.web.forwarding import Peer, Ticket
from casemill.platform.web.paths import MONITORING
from casemill.platform.web.tokens import Tokens
from casemill.platform.writer import Writer
from casemill_contracts.api.access import Role

_LOOK_SECONDS = 0.5
_WAIT_FOR_SUCCESSOR = 1.5
"""In lengths of a claim."""
_LOOK_FIRST = "Check whether the change was made before you repeat it."


class _NotHere(Exception):
    """A read turns out to write, as one that is audited does."""


class OneWriter:
    def __init__(self, app: ASGIApp, context: Context, writer: Writer, traffic: Collection[str]) -> None:
        """`traffic` are the paths to which any process takes a POST, as ingest's own processes do."""
        self._app, self._writer, self._key = app, writer, context.key
        self._tokens, self._traffic = context.shared(Tokens), {*traffic, "/v1/settle"}
        self._token_for = cache(lambda actor: self._tokens.issue(actor, Role.ADMIN, transient=True))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if challenge := request.headers.get(forwarding.CHALLENGE):
            proof = forwarding.proof(self._writer, self._key, challenge)
            return await Response(headers={forwarding.PROOF: proof})(scope, receive, send)
        if scope["path"] in MONITORING or (request.method == "POST" and scope["path"] in self._traffic):
            return await self._app(scope, receive, send)
        with self._writer.in_use():
            try:
                await self._route(request, send)
            except (Unavailable, OutcomeUnknown) as error:
                await (await error_reply(request, error))(scope, receive, send)

    async def _route(self, request: Request, send: Send) -> None:
        if forwarding.PASSED in request.headers:  # it is never passed again, so there can be no loop
            ticket = forwarding.ticket_of(request, self._writer, self._key)
            if ticket.actor:
                MutableHeaders(scope=request.scope)["authorization"] = (
                    f"Bearer {self._token_for(ticket.actor)}"
                )
            await self._serve(request.scope, request.receive, send, self._fence(ticket.turn))
        elif turn := self._writer.turn():
            await self._serve(request.scope, request.receive, send, self._fence(turn))
        elif not (request.method in ("GET", "HEAD") and await self._only_read(request, send)):
            await self._find_writer(request, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send, fence: Callable[[bool], None]) -> None:
        before = MAY_WRITE.set(fence)
        try:
            await self._app(scope, receive, send)
        finally:
            MAY_WRITE.reset(before)

    def _fence(
        self, turn: int | None, cause: str = "another console has just taken over"
    ) -> Callable[[bool], None]:
        begun = False

        def check(decides: bool) -> None:
            nonlocal begun
            if decides and (turn is None or turn != self._writer.turn()):
                if begun:
                    raise OutcomeUnknown(
                        f"Another console may have taken over halfway through. {_LOOK_FIRST}"
                    )
                raise Unavailable(f"Nothing was changed, because {cause}. Try again shortly.")
            begun |= decides

        return check

    async def _only_read(self, request: Request, send: Send) -> bool:
        """Answer a GET here, unless it tries to write before the first byte of its reply."""
        start: Message | None = None
        writes = answering = False
        too_late = self._fence(None, "this console only reads")

        def fence(decides: bool) -> None:
            nonlocal writes
            if answering:
                return too_late(decides)
            writes = True
            raise _NotHere

        async def send_unless_it_writes(message: Message) -> None:
            nonlocal start, answering
            if message["type"] == "http.response.start":
                start = message
            elif not writes:
                if start and not answering:
                    answering = True
                    await send(start)
                await send(message)

        scope = {**request.scope, "state": {}}  # a copy, since routing changes it
        try:
            await self._serve(scope, request.receive, send_unless_it_writes, fence)
        except Exception:
            if not writes:
                raise
        return not writes

    async def _find_writer(self, request: Request, send: Send) -> None:
        """Nothing has been sent yet, so it is safe to wait for a dead writer's successor, who may be this process."""
        writer, first = self._writer, None
        deadline = time.monotonic() + _WAIT_FOR_SUCCESSOR * writer.seconds
        cause = "no console is accepting changes"
        while (turn := await run_in_threadpool(writer.take)) is None and time.monotonic() < deadline:
            if holder := writer.other:
                peer = Peer(holder, self._key)
                async with peer.transport:
                    if ticket := await peer.ticket():
                        await self._forward(request, peer, ticket, send)
                        return
                cause = (
                    f"{holder.name} handles all changes, and cannot be reached at {holder.url or 'any address'}. "
                    "If that lasts, set its server.peer_url, or use its address as CASEMILL_URL"
                )
                first = first if first and first.writer_id == holder.writer_id else holder
                if holder.url and holder.renewal > first.renewal + 2:  # it lives, so no successor will come
                    break
            await asyncio.sleep(_LOOK_SECONDS)
        # Without the turn it can still issue and revoke tokens, which an operator may need most just then.
        await self._serve(
            request.scope, request.receive, send, self._fence(turn) if turn else self._fence(None, cause)
        )

    async def _forward(self, request: Request, peer: Peer, ticket: Ticket, send: Send) -> None:
        actor = self._tokens.local_user(request.headers.get("authorization", "").removeprefix("Bearer "))
        forwarded = asyncio.ensure_future(peer.forward(request, ticket._replace(actor=actor), send))
        try:
            while not (await asyncio.wait([forwarded], timeout=2 * _LOOK_SECONDS))[0]:
                if await run_in_threadpool(self._is_replaced, peer):
                    raise httpx.ReadTimeout("The writer was replaced.")
            forwarded.result()
        except ClientDisconnect:
            pass
        except httpx.TransportError as error:
            if peer.answering:
                return  # a reply without its end makes the server drop the connection, so it cannot pass for whole
            lost = f"The request reached {peer.holder.name}, which stopped answering."
            if request.method in ("GET", "HEAD"):
                raise Unavailable(f"{lost} Try again shortly.") from error
            raise OutcomeUnknown(f"{lost} {_LOOK_FIRST}") from error
        finally:
            forwarded.cancel()

    def _is_replaced(self, peer: Peer) -> bool:
        writer = self._writer
        with suppress(CasemillError):  # without the store, the writer will soon answer by itself
            return bool(writer.take() or (writer.other and writer.other.writer_id != peer.holder.writer_id))
        return False
