"""Records from OTLP's protobuf encoding."""

import base64
from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from casemill.lib.errors import BadInput
from casemill.traffic.ingest.limits import check_protobuf
from casemill.traffic.ingest.otlp.record import Record, Signal, SpanEvent


def protobuf_records(signal: Signal, body: bytes) -> Iterator[Record]:
    check_protobuf(
        body, (ExportTraceServiceRequest if signal == "traces" else ExportLogsServiceRequest).DESCRIPTOR
    )
    try:
        if signal == "traces":
            return _spans(ExportTraceServiceRequest.FromString(body))
        return _logs(ExportLogsServiceRequest.FromString(body))
    except DecodeError:
        raise BadInput(
            f"The body is not an OTLP {signal} export in protobuf, or is nested too deeply."
        ) from None


def _spans(export: ExportTraceServiceRequest) -> Iterator[Record]:
    for group in export.resource_spans:
        resource = _attributes(group.resource.attributes)
        for scoped in group.scope_spans:
            scope = scoped.scope.name
            for span in scoped.spans:
                yield Record(
                    "traces",
                    resource,
                    scope,
                    span.name,
                    _attributes(span.attributes),
                    trace_id=span.trace_id.hex(),
                    span_id=span.span_id.hex(),
                    parent_span_id=span.parent_span_id.hex(),
                    start_ns=span.start_time_unix_nano,
                    end_ns=span.end_time_unix_nano,
                    failed=span.status.code == Status.STATUS_CODE_ERROR,
                    status_message=span.status.message,
                    dropped=span.dropped_attributes_count,
                    events=[
                        SpanEvent(e.name, e.time_unix_nano, _attributes(e.attributes)) for e in span.events
                    ],
                )


def _logs(export: ExportLogsServiceRequest) -> Iterator[Record]:
    for group in export.resource_logs:
        resource = _attributes(group.resource.attributes)
        for scoped in group.scope_logs:
            for log in scoped.log_records:
                yield Record(
                    "logs",
                    resource,
                    scoped.scope.name,
                    log.event_name,
                    _attributes(log.attributes),
                    trace_id=log.trace_id.hex(),
                    span_id=log.span_id.hex(),
                    start_ns=log.time_unix_nano or log.observed_time_unix_nano,
                    body=_value(log.body),
                )


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: (value := pair.value).string_value or _value(value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match kind := value.WhichOneof("value"):
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()  # as in the JSON encoding
    return getattr(value, kind) if kind else None
