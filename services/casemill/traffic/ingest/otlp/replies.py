"""What OTLP/HTTP and OTLP/gRPC share: take an export, make it durable, and say what was refused."""

from collections import Counter

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from casemill.lib.errors import BadInput, TooLarge
from casemill.platform.stage import Context
from casemill.traffic.ingest.otlp.export import read_export, undecodable
from casemill.traffic.ingest.otlp.record import Signal


def receive_export(context: Context, signal: Signal, body: bytes, *, is_json: bool = False) -> Message:
    try:
        batch = read_export(context, signal, body, is_json=is_json)
    except (BadInput, TooLarge):
        context.pipeline.commit("ingest", undecodable(context, body))
        raise
    context.pipeline.commit("ingest", batch.outcome)
    refusals = [*batch.rejected, *batch.dropped]
    count = len(refusals)
    reasons = Counter(refusal.reason for refusal in refusals).most_common(3)
    message = "; ".join(f"{times} refused because {reason}" for reason, times in reasons)
    if signal == "traces":
        spans = traces.ExportTracePartialSuccess(rejected_spans=count, error_message=message)
        return traces.ExportTraceServiceResponse(partial_success=spans if count else None)
    records = logs.ExportLogsPartialSuccess(rejected_log_records=count, error_message=message)
    return logs.ExportLogsServiceResponse(partial_success=records if count else None)
