"""What OTLP/HTTP and OTLP/gRPC share: take exports, make them durable together, and say what was refused."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from casemill.lib.batching import Batcher
from casemill.lib.errors import TRANSIENT, BadInput, TooLarge
from casemill.platform.stage import Context, Outcome
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.otlp.export import read_export, undecodable
from casemill.traffic.ingest.otlp.record import Signal

_GROUP_BYTES = 2**20


class Export(NamedTuple):
    context: Context
    """The sender's view."""
    signal: Signal
    body: bytes
    is_json: bool = False


class _Read(NamedTuple):
    outcome: Outcome
    reply: Message | Exception


def receive_export(export: Export) -> Future[Message]:
    return export.context.shared(_receiver).submit(export)


def _receiver(context: Context) -> Batcher[Export, Message]:
    return Batcher(partial(_receive, context), lambda export: len(export.body), _GROUP_BYTES)


def _receive(context: Context, exports: Sequence[Export]) -> list[Message | Exception]:
    replies, group = list[Message | Exception](), list[_Read]()
    traces_in_group: dict[str, tuple[str, ...]] = {}
    for export in exports:
        read, own_traces = _read(export)
        tenants = export.context.tenants
        # Whose a trace is, the store says. So another tenant's span is read again once the first is in it.
        if tenants and any(traces_in_group.get(trace, tenants) != tenants for trace in own_traces):
            replies += _commit(context, group)
            (read, own_traces), group, traces_in_group = _read(export), [], {}
        group.append(read)
        traces_in_group |= dict.fromkeys(own_traces, tenants)
    return replies + _commit(context, group)


def _read(export: Export) -> tuple[_Read, Sequence[str]]:
    try:
        batch = read_export(export.context, export.signal, export.body, is_json=export.is_json)
    except (BadInput, TooLarge) as error:
        return _Read(undecodable(export.context, export.body), error), ()
    except TRANSIENT:
        raise
    except Exception as error:
        return _Read(Outcome(), error), ()
    return _Read(batch.outcome, _reply(export.signal, batch)), list(batch.sizes)


def _commit(context: Context, group: Sequence[_Read]) -> list[Message | Exception]:
    whole = Outcome()
    for each in group:
        whole.extend(each.outcome)
    try:
        context.pipeline.commit("ingest", whole)
    except TRANSIENT:
        raise
    except Exception as error:
        if len(group) == 1:
            return [error]
        # It may be one sender's fault, and repeating the others' records is harmless.
        return [reply for each in group for reply in _commit(context, [each])]
    return [each.reply for each in group]


def _reply(signal: Signal, batch: Batch) -> Message:
    refusals = [*batch.rejected, *batch.dropped]
    count = len(refusals)
    reasons = Counter(refusal.reason for refusal in refusals).most_common(3) if refusals else ()
    message = "; ".join(f"{times} refused because {reason}" for reason, times in reasons)
    if signal == "traces":
        spans = traces.ExportTracePartialSuccess(rejected_spans=count, error_message=message)
        return traces.ExportTraceServiceResponse(partial_success=spans if count else None)
    records = logs.ExportLogsPartialSuccess(rejected_log_records=count, error_message=message)
    return logs.ExportLogsServiceResponse(partial_success=records if count else None)
