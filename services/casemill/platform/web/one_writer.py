"""Lets a request write decisions only if this process was the writer from before it read anything."""

from contextlib import suppress
from functools import partial

from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from casemill.lib.errors import CasemillError
from casemill.platform.db.store import MAY_DECIDE
from casemill.platform.web.paths import MONITORING
from casemill.platform.writer import Writer


class OneWriter:
    def __init__(self, app: ASGIApp, writer: Writer) -> None:
        self._app, self._writer = app, writer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        turn = self._writer.turn()
        if turn is None and scope["path"] not in MONITORING:
            with suppress(CasemillError):  # the request meets the same error, and reports it
                turn = await run_in_threadpool(self._writer.take)
        before = MAY_DECIDE.set(partial(self._writer.check, turn))
        try:
            await self._app(scope, receive, send)
        finally:
            MAY_DECIDE.reset(before)
