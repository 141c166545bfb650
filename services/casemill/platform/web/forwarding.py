"""Forwarding a request to the writer, and its reply back. Both are streamed, and neither is ever sent twice.

An address in a claim may lead elsewhere from here, as another machine's loopback does. So whoever answers
there must first prove that it holds the claim, and only then sees a token or a body. With its proof comes
a ticket, which is good for its present turn alone: a request that lay in a paused writer's socket is refused.
"""

import hmac
import json
import secrets
import ssl
import time
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import httpx2 as httpx
from fastapi import Request
from starlette.types import Scope, Send

from casemill.lib.errors import Unavailable
from casemill.lib.key import Key
from casemill.platform.tables.writers import WriterClaim
from casemill.platform.writer import Writer

CHALLENGE, PROOF, PASSED = "casemill-challenge", "casemill-proof", "casemill-passed"

_PROOF_SECONDS = 3.0
_OF_ONE_HOP = {b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade", b"expect"}
_NOT_SENT_ON = _OF_ONE_HOP | {b"x-forwarded-proto", b"x-forwarded-for", b"proxy-authorization"}
_NOT_SENT_BACK = _OF_ONE_HOP | {b"date", b"server"}

_tls = cache(ssl.create_default_context)


class Ticket(NamedTuple):
    turn: int
    issued: float
    """By the writer's monotonic clock."""
    actor: str = ""
    """The local user of a console or command, whose token only that process knows. It vouches for them."""


def _sealed(ticket: Ticket, key: Key, writer_id: str, subject: str) -> str:
    """Making a seal takes both the installation's key and the claim, which only the store has."""
    text = json.dumps(ticket)
    return f"{key.digest('passing', json.dumps([writer_id, subject, text]))} {text}"


def _opened(header: str, key: Key, writer_id: str, subject: str) -> Ticket | None:
    with suppress(ValueError, TypeError, RecursionError):
        ticket = Ticket(*json.loads(header.partition(" ")[2]))
        if hmac.compare_digest(_sealed(ticket, key, writer_id, subject), header):
            return ticket
    return None


def _target(scope: Scope) -> bytes:
    target: bytes = scope["raw_path"] + (b"?" + scope["query_string"] if scope["query_string"] else b"")
    return target


def _subject(scope: Scope) -> str:
    return f"{PASSED} {scope['method']} {_target(scope).hex()}"


def proof(writer: Writer, key: Key, challenge: str) -> str:
    turn = writer.turn()
    return _sealed(Ticket(turn, time.monotonic()), key, writer.id, f"{PROOF} {challenge}") if turn else ""


def ticket_of(request: Request, writer: Writer, key: Key) -> Ticket:
    ticket = _opened(request.headers[PASSED], key, writer.id, _subject(request.scope))
    if not ticket or ticket.turn != writer.turn() or time.monotonic() - ticket.issued > writer.seconds:
        raise Unavailable("Nothing was changed, because another console has just taken over. Try again.")
    return ticket


class Peer:
    """A connection to the console that holds the turn."""

    def __init__(self, holder: WriterClaim, key: Key) -> None:
        self.holder, self._key = holder, key
        # A bare transport keeps no cookies, follows no redirect and uses no proxy.
        self.transport = httpx.AsyncHTTPTransport(verify=_tls())
        self.answering = False
        """The reply has begun."""

    async def ticket(self) -> Ticket | None:
        """None unless the holder itself answers."""
        challenge, limits = secrets.token_hex(16), httpx.Timeout(_PROOF_SECONDS).as_dict()
        with suppress(httpx.TransportError, httpx.InvalidURL):
            reply = await self.transport.handle_async_request(
                httpx.Request(
                    "HEAD",
                    f"{self.holder.url}/healthz",
                    headers={CHALLENGE: challenge},
                    extensions={"timeout": limits},
                )
            )
            await reply.aread()
            return _opened(
                reply.headers.get(PROOF, ""), self._key, self.holder.writer_id, f"{PROOF} {challenge}"
            )
        return None

    async def forward(self, request: Request, ticket: Ticket, send: Send) -> None:
        """Host, Origin, cookies and token go as they came, so the writer checks and audits the real caller."""
        scope, has_body = request.scope, request.method not in ("GET", "HEAD")
        dropped = _NOT_SENT_ON if has_body else _NOT_SENT_ON | {b"content-length"}
        headers = [
            *(pair for pair in scope["headers"] if pair[0] not in dropped),
            (b"x-forwarded-proto", scope["scheme"].encode()),
            (PASSED.encode(), _sealed(ticket, self._key, self.holder.writer_id, _subject(scope)).encode()),
        ]
        reply = await self.transport.handle_async_request(
            httpx.Request(
                request.method,
                self.holder.url,
                headers=headers,
                content=request.stream() if has_body else None,
                extensions={"target": _target(scope)},
            )
        )
        self.answering = True
        headers = [(name.lower(), value) for name, value in reply.headers.raw]
        kept = [pair for pair in headers if pair[0] not in _NOT_SENT_BACK]
        await send({"type": "http.response.start", "status": reply.status_code, "headers": kept})
        async for chunk in reply.aiter_raw():
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})
