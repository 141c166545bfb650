"""Tells people what redaction takes out of what they typed.

No form or route declares anything. The redactor reports each value that it removes, and those that the
request's own body holds are its losses. A browser's request with losses is refused before its first write,
and goes through when it is sent again. A program's goes through, and a header says where they were.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote_plus

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from casemill.lib.errors import Conflict
from casemill.lib.key import Key
from casemill.lib.text.placeholders import kind_in_words
from casemill.platform.db.store import BEFORE_INSERT
from casemill.platform.web.auth import SESSION_COOKIE
from casemill.privacy.editor import ON_REMOVAL
from casemill.privacy.spans import Span
from casemill_contracts.api.base import REDACTED_HEADER

_SHOWN_COOKIE = "casemill_losses_shown"
_SHOWN_SECONDS = 900
_TYPED_BYTES = 2**20
_MOST_LOSSES, _MOST_NAMED, _LONGEST_QUOTE = 50, 8, 80


class _Loss(NamedTuple):
    type: str
    start: int
    end: int
    """In characters of the body."""


class _Watch:
    """Over one request."""

    def __init__(self, request: Request, key: Key) -> None:
        self._request, self._key = request, key
        self._asks = SESSION_COOKIE in request.cookies and "authorization" not in request.headers
        self._losses: dict[str, _Loss] = {}
        self._sought: set[str] = set()
        self._typed: str | None = None
        self._saved = self._refused = False
        self.body = bytearray()

    def removed(self, text: str, spans: Sequence[Span]) -> None:
        if self._typed is None:
            is_form = "urlencoded" in self._request.headers.get("content-type", "")
            self._typed = (unquote_plus if is_form else str)(self.body.decode(errors="replace"))
        for start, end, type_ in spans:
            if not self._typed or len(self._losses) >= _MOST_LOSSES:
                return
            if (value := text[start:end]) in self._sought:
                continue
            self._sought.add(value)
            for spelt in value, json.dumps(value, ensure_ascii=False)[1:-1], json.dumps(value)[1:-1]:
                if (at := self._typed.find(spelt)) >= 0:
                    self._losses[value] = _Loss(type_, at, at + len(spelt))
                    break

    def before_insert(self, decides: bool) -> None:
        # Once something has been decided, a refusal would leave half of the work done.
        unseen = self._losses and self._request.cookies.get(_SHOWN_COOKIE) != self._proof()
        if self._asks and unseen and not self._saved:
            self._refused = True
            raise Conflict("Redaction would change what was typed. Send it again.", console=self._question())
        self._saved |= decides

    def tell(self, headers: MutableHeaders) -> None:
        cookie = f"{_SHOWN_COOKIE}={{}}; Max-Age={{}}; Path=/; HttpOnly; SameSite=Strict"
        if self._refused:
            headers.append("Set-Cookie", cookie.format(self._proof(), _SHOWN_SECONDS))
        elif self._saved and self._losses and self._asks:
            headers.append("Set-Cookie", cookie.format("", 0))
        elif self._saved and self._losses:
            places = (f"{each.type}={each.start}-{each.end}" for each in self._losses.values())
            headers[REDACTED_HEADER] = ", ".join(places)

    def _proof(self) -> str:
        """That these very losses of this form were shown."""
        return self._key.digest("losses", "\0".join([self._request.scope["path"], *sorted(self._losses)]))

    def _question(self) -> str:
        named = [
            f"“{value[:_LONGEST_QUOTE]}{'…' * (len(value) > _LONGEST_QUOTE)}” ({kind_in_words(loss.type)})"
            for value, loss in self._losses.items()
        ]
        more = " and more" * (len(named) > _MOST_NAMED)
        return (
            f"Not saved yet. Redaction will put a placeholder in the place of {', '.join(named[:_MOST_NAMED])}{more}. "
            "Reword it, or send it again to accept that. An admin can exempt a word that is not personal."
        )


class ShowRedactions:
    def __init__(self, app: ASGIApp, key: Key) -> None:
        self._app, self._key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        # Also for a GET, so that the page of a refused form is not rendered under that form's watch.
        watch = _Watch(Request(scope), self._key)

        async def receive_and_keep() -> Message:
            message = await receive()
            # Ingest reads its own body, which nobody typed.
            if getattr(scope.get("route"), "body_field", None):
                watch.body += message.get("body", b"")[: _TYPED_BYTES - len(watch.body)]
            return message

        async def send_and_tell(message: Message) -> None:
            if message["type"] == "http.response.start":
                watch.tell(MutableHeaders(scope=message))
            await send(message)

        removal, insert = ON_REMOVAL.set(watch.removed), BEFORE_INSERT.set(watch.before_insert)
        try:
            await self._app(scope, receive_and_keep, send_and_tell)
        finally:
            ON_REMOVAL.reset(removal)
            BEFORE_INSERT.reset(insert)
