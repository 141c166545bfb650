"""OTLP/HTTP. Every reply, errors included, is in the encoding of its request."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from starlette.concurrency import run_in_threadpool

from casemill.lib.errors import CasemillError
from casemill.platform.web.auth import BusySender, Caller, Sender, tenant_aware
from casemill.traffic.ingest.body import Body, body_of
from casemill.traffic.ingest.otlp.record import Signal
from casemill.traffic.ingest.otlp.replies import Export, receive_export

RPC_CODES: dict[int, int] = {
    400: code_pb2.INVALID_ARGUMENT,
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    415: code_pb2.INVALID_ARGUMENT,
    503: code_pb2.UNAVAILABLE,
}
_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}


class _UnsupportedType(CasemillError):
    status = 415


class _OtlpRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def with_status_replies(request: Request) -> Response:
            try:
                return await handle(request)
            except CasemillError as error:
                status = Status(code=RPC_CODES.get(error.status, code_pb2.INTERNAL), message=str(error))
                return _reply(request, status, error.status)

        return with_status_replies


router = APIRouter(prefix="/v1", tags=["traffic"], route_class=_OtlpRoute)


@router.post("/traces")
@tenant_aware
async def post_traces(caller: BusySender, request: Request) -> Response:
    """OTLP/HTTP spans, in protobuf or JSON. A 200 means that those not reported as rejected are durable."""
    return await _export(caller, request, "traces")


@router.post("/logs")
@tenant_aware
async def post_logs(caller: BusySender, request: Request) -> Response:
    """OTLP/HTTP log records. GenAI events are kept, and all others are dropped."""
    return await _export(caller, request, "logs")


@router.post("/metrics")
@tenant_aware
def post_metrics(caller: Sender, request: Request, body: Body) -> Response:
    """OTLP/HTTP metrics are dropped, so that an SDK with one endpoint for all signals logs no errors."""
    return _reply(request, Status())  # any empty message is an empty response


async def _export(caller: Caller, request: Request, signal: Signal) -> Response:
    async with body_of(request) as body:
        if (media_type := _media_type(request)) not in (_JSON, _PROTOBUF):
            raise _UnsupportedType(f"Send OTLP with the Content-Type {_PROTOBUF} or {_JSON}.")
        whole = body.decompressed() if body.is_quick else await run_in_threadpool(body.decompressed)
        reply = receive_export(Export(caller.context, signal, whole, media_type == _JSON))
        return _reply(request, await asyncio.wrap_future(reply))


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _reply(request: Request, message: Message, status: int = 200) -> Response:
    if _media_type(request) == _PROTOBUF:
        return Response(message.SerializeToString(), status, _HEADERS.get(status), _PROTOBUF)
    return Response(MessageToJson(message, indent=None), status, _HEADERS.get(status), _JSON)
