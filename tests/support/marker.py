"""Plants a marker in every field and on every error path of ingest. A test then looks for it.

The marker is an e-mail address, so it may be stored nowhere, whether its field is kept or dropped.
"""

import base64
import gzip
import json

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from casemill_contracts.feedback import NativeFeedback
from casemill_contracts.native import NativeRequest
from tests.support.otlp import CAPTURES, chat, export, key_values, log, span

WORD = "zqxmarker"
MARKER = f"{WORD}@{WORD}.example.org"
REQUEST_ID = "planted"

_JSON, _PROTOBUF = {"Content-Type": "application/json"}, {"Content-Type": "application/x-protobuf"}
# The values that tell a dialect or a message's shape. With these intact, the planted text is kept.
_STRUCTURE = (
    "role",
    "type",
    "kind",
    "operation.name",
    "operationId",
    "event.name",
    "eventName",
    "Id",
    "Nano",
    "Value",
)


def holds_marker(data):
    return WORD.encode() in (data if isinstance(data, bytes) else data.encode()).lower()


def _record():
    call = {
        "id": MARKER,
        "type": "function",
        "function": {"name": MARKER, "arguments": json.dumps({MARKER: MARKER})},
    }
    parts = [
        {"type": "text", "text": MARKER},
        {"type": "image_url", "image_url": {"url": f"https://example.org/{MARKER}"}},
    ]
    schema = {"type": "object", "properties": {MARKER: {"description": MARKER, "enum": [MARKER]}}}
    texts = [name for name, field in NativeRequest.model_fields.items() if "str" in str(field.annotation)]
    return dict.fromkeys([*texts, MARKER], MARKER) | {
        "messages": [
            {"role": "system", "content": json.dumps(json.dumps({"to": f"\n{MARKER}"}))},
            {"role": "user", "name": MARKER, "content": parts, MARKER: MARKER},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": MARKER, "name": MARKER, "content": MARKER.replace("@", "%40")},
            {"role": "assistant", "content": f"发到{MARKER}就行", "refusal": MARKER},
        ],
        "tools": [
            {"type": "function", "function": {"name": MARKER, "description": MARKER, "parameters": schema}}
        ],
        "parameters": {MARKER: [MARKER], "stop": MARKER},
        "retrievals": [
            {"query": MARKER, "index_version": MARKER, "passages": [{"id": MARKER, "text": MARKER}]}
        ],
        "attributes": {MARKER: MARKER, "nested": {MARKER: MARKER}},
        "feedback": {MARKER: 1},
    }


def _planted(value, spared, key=""):
    """The marker added to every string, also inside strings that hold JSON."""
    match value:
        case {"key": name, "value": inner}:
            return {"key": name, "value": _planted(inner, spared, name)}
        case {"stringValue": text}:
            return {"stringValue": _planted(text, spared, key)}
        case dict():
            return {name: _planted(inner, spared, name) for name, inner in value.items()}
        case list():
            return [_planted(item, spared, key) for item in value]
        case str() if not key.endswith(spared):
            try:
                nested = json.loads(value)
            except ValueError:
                nested = None
            return (
                json.dumps(_planted(nested, spared))
                if isinstance(nested, dict | list)
                else f"{value} {MARKER}"
            )
    return value


def _exports():
    marked = {MARKER: MARKER, "exception.message": MARKER, "exception.type": MARKER, "error.type": MARKER}
    event = {"name": "exception", "attributes": key_values(marked)}
    fields = {
        "name": MARKER,
        "traceState": MARKER,
        "status": {"code": 2, "message": MARKER},
        "events": [event, {"name": MARKER}],
    }
    score = {
        "gen_ai.evaluation.name": MARKER,
        "gen_ai.evaluation.score.value": 1.0,
        "gen_ai.evaluation.explanation": MARKER,
    }
    yield export(
        span(1, chat(MARKER, MARKER) | marked, **fields),
        span(
            2,
            chat() | {"gen_ai.input.messages": f'[{{"{MARKER}', "gen_ai.usage.input_tokens": MARKER},
            parent=1,
        ),
        span(3, chat(), traceId=MARKER),
        span(4, chat(), startTimeUnixNano=MARKER),
        log(1, "gen_ai.evaluation.result", score),
        log(1, MARKER, marked, body=MARKER),
        resource={"service.name": MARKER, MARKER: MARKER},
    )
    for path in sorted(CAPTURES.glob("*/*.json")):
        if path.name.endswith((".traces.json", ".logs.json")):
            capture = json.loads(path.read_bytes())
            yield _planted(capture, _STRUCTURE)
            yield _planted(capture, ("Id", "Nano"))


def _bad_records():
    """Each field in turn holds what it cannot."""
    for name in NativeRequest.model_fields:
        for value in MARKER, {MARKER: [MARKER]}, [MARKER], [{MARKER: MARKER}], f"{MARKER} " * 40:
            yield {
                "request_id": f"bad-{name}-{len(str(value))}",
                "messages": [{"role": "user", "content": "Hello"}],
                name: value,
            }
    yield {"messages": [{"role": MARKER, "content": MARKER}]}
    yield {"messages": [{"role": "assistant", "tool_calls": [{"type": MARKER, "function": MARKER}]}]}
    yield {"request_id": REQUEST_ID, "messages": [{"role": "user", "content": f"Other content, {MARKER}"}]}
    yield {"messages": [{"role": "user", "content": f"\ud800 {MARKER}"}]}


def _protobuf():
    ids = {name: base64.b64encode(b"\7" * size).decode() for name, size in (("traceId", 16), ("spanId", 8))}
    spans = export(span(1, chat(MARKER, MARKER), name=MARKER) | ids)["resourceSpans"]
    return ParseDict({"resourceSpans": spans}, ExportTraceServiceRequest()).SerializeToString()


def planted_lines():
    """JSON Lines with good, bad and broken rows. One request has the id `REQUEST_ID`."""
    records = [_record(), _record() | {"request_id": REQUEST_ID, "app": "shop"}, *_bad_records()]
    broken = [
        f'{{"messages": "{MARKER}',
        MARKER,
        json.dumps([MARKER]),
        "[" * 5000 + json.dumps(MARKER) + "]" * 5000,
    ]
    return "\n".join([*map(json.dumps, records), *broken]).encode()


def plant(http):
    """Send it all through an authenticated client, and return the replies."""
    feedback = dict.fromkeys(["request_id", "app", "type", "source", MARKER], MARKER) | {"value": 1}
    bad_feedback = [feedback | {name: [MARKER]} for name in NativeFeedback.model_fields]
    exports = list(_exports())
    merged = {
        name: [part for each in exports for part in each.get(name, ())]
        for name in ("resourceSpans", "resourceLogs")
    }
    replies = [
        http.post("/v1/requests", content=planted_lines(), params={"app": "shop"}),
        http.post("/v1/feedback", json=[feedback, *bad_feedback, feedback | {"timestamp": MARKER}]),
        http.post("/v1/traces", json={"resourceSpans": merged["resourceSpans"]}),
        http.post("/v1/logs", json={"resourceLogs": merged["resourceLogs"]}),
        http.post("/v1/traces", content=_protobuf(), headers=_PROTOBUF),
    ]
    assert [reply.status_code for reply in replies] == [200] * 5, [reply.text[:300] for reply in replies]
    body = json.dumps(
        {"resourceSpans": MARKER, "resourceLogs": [{"scopeLogs": MARKER}], "value": MARKER}
    ).encode()
    for path in "/v1/requests", "/v1/feedback", "/v1/traces", "/v1/logs", "/v1/imports/rows":
        replies += [
            http.post(path, content=body, headers=_JSON),
            http.post(path, content=body[:-9], headers=_JSON),
            http.post(path, content=b"\xff" + body, headers=_JSON),
            http.post(path, content=_protobuf()[:-3], headers=_PROTOBUF),
            http.post(path, content=gzip.compress(body)[:-12], headers=_JSON | {"Content-Encoding": "gzip"}),
            http.post(path, content=body, headers={"Content-Type": MARKER, "traceparent": MARKER}),
            http.post(path, content=body, headers=_JSON | {"Content-Encoding": MARKER}),
            http.post(path, content=body, headers=_JSON | {"Authorization": f"Bearer {MARKER}"}),
            http.post(path, content=body, headers=_JSON, params={"app": MARKER * 30, "dates": MARKER}),
            http.post(f"{path}/{MARKER}", content=body, headers=_JSON),
        ]
    return replies
