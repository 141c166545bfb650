"""Making spans. Their ids stay as the export spells them until `with_hex_ids`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from casemill.lib.bodies.shapes import Unreadable
from casemill.lib.ids import SPAN_DIGITS, hex_id
from casemill.lib.key import Key
from casemill.traffic.ingest.envelopes.cells import Row, body, identifier, prefixed, present
from casemill.traffic.ingest.otlp.record import Record, as_hex

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_WHOLE_REQUEST = "\0request"
_OF_THE_CALL = (
    "gen_ai.",
    "llm.",
    "openinference.",
    "langsmith.span.",
    "traceloop.",
    "ai.",
    "input.",
    "output.",
)


def span(trace_id: Any, span_id: Any, parent_id: Any, name: Any, attributes: Row, **facts: Any) -> Record:
    trace, own, parent = map(identifier, (trace_id, span_id, parent_id))
    if not (trace and own):
        raise Unreadable(f"it is a span, but has no {'span' if trace else 'trace'} id")
    return Record(
        "traces",
        facts.pop("resource", {}),
        facts.pop("scope", ""),
        name if isinstance(name, str) else "",
        present(attributes),
        trace,
        own,
        parent_span_id="" if parent == own else parent,
        **facts,
    )


def whole_request(root: Record, given: Any, returned: Any, totals: Row) -> Record:
    """Stands for the request, with its `totals` of tokens and cost, if none of its model calls is imported."""
    kept = {
        name: value
        for name, value in root.attributes.items()
        if ".metadata." in name or not name.startswith((*_OF_THE_CALL, "langfuse.observation."))
    }
    own = {
        "langfuse.observation.type": "trace",
        "langfuse.observation.input": body(given),
        "langfuse.observation.output": body(returned),
    }
    events = [event for event in root.events if event.name == "exception"]
    attributes = kept | present(own | prefixed("gen_ai.usage.", totals))
    return replace(root, span_id=_WHOLE_REQUEST, parent_span_id="", attributes=attributes, events=events)


def with_its_request(record: Record, given: Any, returned: Any, totals: Row) -> Iterator[Record]:
    """An agent's or a chain's span. Exports often hold only the roots of traces."""
    yield record
    if not record.parent_span_id.strip("0") and (body(given) or body(returned)):
        yield whole_request(record, given, returned, totals)


def with_hex_ids(record: Record, key: Key, app: str | None) -> Record:
    """The export's own trace id still names the request."""
    own = record.trace_id
    if (trace := as_hex(own.removeprefix("0x"), 32)) is None:
        record.attributes = {"casemill.request_id": own, **record.attributes}
        # A name such as `trace-1` is unique in one application at best, and may hold personal data.
        trace = own.replace("-", "") if _UUID.fullmatch(own) else key.digest("trace id", f"{app}\0{own}")
    record.trace_id = trace
    record.span_id, record.parent_span_id = _span_id(record.span_id), _span_id(record.parent_span_id)
    return record


def _span_id(own: str) -> str:
    return own and (as_hex(own.removeprefix("0x"), SPAN_DIGITS) or hex_id(own, SPAN_DIGITS))
