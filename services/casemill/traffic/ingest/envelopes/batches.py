"""The input and output files of OpenAI's and Anthropic's batches. A line of each makes one call."""

from collections.abc import Iterator
from typing import Any

from casemill.lib.bodies.shapes import Unreadable, as_dict, as_text, first
from casemill.traffic.ingest.envelopes import cells
from casemill.traffic.ingest.envelopes.cells import Row
from casemill.traffic.ingest.envelopes.spans import span
from casemill.traffic.ingest.otlp.record import Record

_CHATS = ("completions", "responses", "messages")
_NOT_A_CHAT = "it is a batch's call that is not a chat, such as an embedding"


def request(given: Row) -> Iterator[Record]:
    row = cells.named(given)
    if not as_text(row.get("url", _CHATS[0])).rstrip("/").endswith(_CHATS):
        raise Unreadable(_NOT_A_CHAT)
    if not (body := as_dict(first(row, "body", "params"))):
        raise Unreadable("it is a batch's request, but its body is not an object")
    own = {"gen_ai.prompt": body, "gen_ai.request.model": body.get("model"), "user.id": body.get("user")}
    yield from _half(row, "request", own | {"metadata": body.get("metadata")}, start_ns=0)


def result(given: Row) -> Iterator[Record]:
    row = cells.named(given)
    outcome = as_dict(first(row, "response", "result"))
    body = as_dict(first(outcome, "body", "message"))
    if body.get("object") == "list" or "results" in body:
        raise Unreadable(_NOT_A_CHAT)
    error = as_dict(row.get("error") or body.get("error") or outcome.get("error"))
    error = as_dict(error.get("error")) or error
    status = cells.amount(outcome.get("status_code"), whole=True) or 200
    start = cells.time_ns(first(body, "created", "created_at") or row.get("batch_time"), "time")
    if body and status < 400 and not error:
        yield from _half(row, "result", {"gen_ai.completion": body}, start_ns=start)
        return
    kind = first(error, "code", "type") or outcome.get("type") or (status if status >= 400 else "error")
    message = as_text(error.get("message") or row.get("error"))
    yield from _half(
        row, "result", {"error.type": str(kind)}, start_ns=start, failed=True, status_message=message
    )


def _half(row: Row, side: str, attributes: Row, **facts: Any) -> Iterator[Record]:
    """After the call comes an empty span that says which side the store has. See `halves`."""
    if not (custom_id := cells.identifier(row.get("custom_id"))):
        raise Unreadable("it is a line of a batch, but has no custom_id")
    trace, named = f"batch {custom_id}", {"casemill.request_id": custom_id}
    call = {"gen_ai.operation.name": "chat", "gen_ai.request.service_tier": "batch"}
    yield span(trace, "call", None, "chat", {**named, **call, **attributes}, **facts)
    yield span(trace, side, "call", side, named, start_ns=0)
