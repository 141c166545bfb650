"""A file of OTLP in protobuf, as rows of OTLP/JSON."""

import re
from collections.abc import Iterator
from typing import IO, Any

# The first resource's tag, its length, and the tag of its first field. No text starts like that.
_OPENING = re.compile(rb"(\0...)?\n[\x80-\xff]{1,3}[\x01-\x7f][\n\x12]", re.DOTALL)
OPENING_BYTES = 10


def is_otlp_protobuf(start: bytes) -> bool:
    return _OPENING.match(start) is not None


def protobuf_rows(file: IO[bytes], start: bytes, max_bytes: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """One export, or many that each follow their length, as the Collector's file exporter writes them."""
    framed, number = start.startswith(b"\0"), 0
    while size := int.from_bytes(file.read(4)) if framed else max_bytes + 1:
        if len(body := file.read(min(size, max_bytes + 1))) > max_bytes:
            raise ValueError(f"an export in it is longer than {max_bytes >> 20} MiB")
        if not body:
            return
        yield (number := number + 1), _export(body)


def _export(body: bytes) -> dict[str, Any]:
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    # Nothing in the file says which it is, and logs may parse as spans without ids.
    try:
        traces = TracesData.FromString(body)
        spans = (span for group in traces.resource_spans for each in group.scope_spans for span in each.spans)
        if any(span.trace_id for span in spans):
            return MessageToDict(traces)
    except DecodeError:
        pass
    try:
        return MessageToDict(LogsData.FromString(body))
    except DecodeError:
        raise ValueError("its protobuf data is cut short, damaged, or not OTLP traces or logs") from None
