"""Builds the HTTP application from services: routes, error replies and protective headers."""

import warnings
from collections.abc import Collection, Sequence
from importlib.metadata import version
from urllib.parse import urlsplit

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from casemill.lib.errors import CasemillError
from casemill.platform.service import Service
from casemill.platform.stage import Context
from casemill.platform.web.auth import Anyone, tenant_aware
from casemill.platform.web.body_limits import BodyLimits
from casemill.platform.web.error_replies import error_reply
from casemill.platform.web.one_writer import OneWriter
from casemill.platform.web.openapi import describe
from casemill.platform.web.pages import environment, folders
from casemill.platform.web.parameters import refuse_unknown_parameters
from casemill.platform.web.paths import FOR_PROGRAMS
from casemill.platform.web.redacted_input import ShowRedactions
from casemill.platform.web.routing import Routes
from casemill.platform.web.scope import KeepView
from casemill.platform.writer import Writer

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def build_api(
    context: Context, services: Sequence[Service], writer: Writer | None = None, traffic: Collection[str] = ()
) -> FastAPI:
    # FastAPI silences this for the models that it builds at once, and ours are built at their first use.
    warnings.simplefilter("ignore", UnsupportedFieldAttributeWarning)
    # FastAPI's own documentation pages load their scripts from a CDN.
    api = FastAPI(
        title="Casemill",
        version=version("casemill"),
        openapi_url=None,
        dependencies=[Depends(refuse_unknown_parameters)],
    )
    api.state.context, api.state.services = context, services
    api.state.templates = environment(services)
    api.add_middleware(KeepView)
    api.add_middleware(ShowRedactions, key=context.key)
    api.state.writer = writer
    if writer:
        api.add_middleware(OneWriter, context=context, writer=writer, traffic=traffic)
    server = context.settings.server
    api.add_middleware(
        _Guard, hosts={*server.allowed_hosts, urlsplit(server.public_url or "").hostname or ""}
    )
    api.add_middleware(BodyLimits)
    for kind in (CasemillError, RequestValidationError, HTTPException, Exception):
        api.add_exception_handler(kind, error_reply)
    api.add_exception_handler(ClientDisconnect, lambda *_: Response(status_code=400))  # no fault of ours
    for name, folder in folders(services, "static").items():
        api.mount(f"/static/{name}", StaticFiles(directory=folder))
    # `/runs/compare` must be tried before another service's `/runs/{run_id}`.
    routers = [router for service in services for router in service.routers]
    routers.sort(key=lambda each: any("{" in getattr(route, "path", "{") for route in each.routes))
    api.state.routes = Routes(routers)
    for router in routers:
        api.include_router(router)

    @api.get("/v1/openapi.json", include_in_schema=False)
    @tenant_aware
    def openapi(caller: Anyone) -> JSONResponse:
        api.openapi_schema = api.openapi_schema or describe(api)
        return JSONResponse(api.openapi_schema)

    return api


class _Guard:
    """Adds the protective headers, and keeps the console off host names that are not its own.

    Programs may use any name: they prove themselves by a token, which a rebound DNS name lacks.
    """

    def __init__(self, app: ASGIApp, hosts: set[str]) -> None:
        self._app, self._hosts = app, hosts - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._app
        is_page = scope["type"] == "http" and not scope["path"].startswith(FOR_PROGRAMS)
        if is_page and Request(scope).url.hostname not in self._hosts:
            app = Response("Unknown host name. Add it to server.allowed_hosts.", 421, media_type="text/plain")
        await app(scope, receive, send_with_headers)
