"""LiteLLM's standard logging payloads and spend logs. Each is one call, and a request of its own."""

from collections.abc import Iterator
from typing import Any

from casemill.lib.bodies.shapes import Unreadable, as_dict, as_text, first, structured, unquoted
from casemill.lib.files.values import truth
from casemill.traffic.ingest.envelopes import cells
from casemill.traffic.ingest.envelopes.cells import Row
from casemill.traffic.ingest.envelopes.spans import span
from casemill.traffic.ingest.otlp.record import Record

_CHATS = ("completion", "responses", "messages", "generate_content", "pass_through", "passthrough")
_HIDDEN = "redacted-by-litellm"


def log(given: Row) -> Iterator[Record]:
    row = cells.named(given)
    # The proxy leaves the type empty for a call that failed before it was routed.
    if not any(word in as_text(row.get("call_type", "completion")) for word in _CHATS):
        raise Unreadable("it is LiteLLM's log of a call that is not a chat, such as an embedding")
    metadata = as_dict(row.get("metadata"))
    error = as_dict(row.get("error_information") or metadata.get("error_information"))
    message = as_text(first(error, "error_message") or row.get("error_str"))
    failed = "failure" in (row.get("status"), metadata.get("status")) or bool(message)
    request, response = _request(row), None if failed else cells.body(unquoted(row.get("response")))
    text = as_text(request) + as_text(response)
    start, end = (cells.time_ns(row.get(f"{side}_time"), f"{side} time") for side in ("start", "end"))
    parameters = as_dict(row.get("model_parameters")) or as_dict(request)
    labels = as_dict(metadata.get("requester_metadata")) | as_dict(metadata.get("spend_logs_metadata"))
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": row.get("custom_llm_provider"),
        "gen_ai.request.model": first(row, "model", "model_group"),
        "gen_ai.prompt": None if _HIDDEN in text else request,
        "gen_ai.completion": None if _HIDDEN in text else response,
        "error.type": first(error, "error_class", "error_code") if failed else None,
        # `litellm_session_id` is logged as the trace id.
        "session.id": cells.identifier(first(row, "session_id", "trace_id")),
        "user.id": cells.identifier(row.get("end_user") or parameters.get("user")),
        "metadata": labels or None,
    }
    own_id = first(row, "request_id", "id", "litellm_call_id")
    yield span(
        own_id,
        f"{own_id} {start // 10**9}",  # a server that repeats a response id still made two calls
        None,
        "chat",
        attributes | ({} if failed else _figures(row, metadata, start, end)),
        start_ns=start,
        end_ns=end,
        failed=failed,
        status_message=message,
    )


def _request(row: Row) -> Any:
    """The body that was sent. A spend log keeps it whole, and a payload in two parts."""
    sent = as_dict(row.get("proxy_server_request"))
    sent = as_dict(sent.get("body")) or sent
    if not (messages := cells.body(structured(unquoted(row.get("messages"))))):
        return sent or None
    if not isinstance(messages, list):
        return messages
    return cells.present(sent | as_dict(row.get("model_parameters"))) | {"messages": messages}


def _figures(row: Row, metadata: Row, start_ns: int, end_ns: int) -> dict[str, Any]:
    first_token = cells.time_ns(row.get("completion_start_time"), "first token's time")
    details = as_dict(as_dict(metadata.get("usage_object")).get("prompt_tokens_details"))
    cost = cells.amount(first(row, "response_cost", "spend"))
    return {
        "gen_ai.usage.input_tokens": cells.amount(row.get("prompt_tokens"), whole=True) or None,
        "gen_ai.usage.output_tokens": cells.amount(row.get("completion_tokens"), whole=True) or None,
        "gen_ai.usage.cache_read.input_tokens": cells.amount(details.get("cached_tokens"), whole=True),
        "gen_ai.usage.cost": cost,
        # Zero is also what a model without a price gets, and counts only with this.
        "litellm.cache_hit": truth(row.get("cache_hit")) or None,
        # Without streaming, the first token's time is the end.
        "gen_ai.response.time_to_first_chunk": cells.seconds_between(start_ns, first_token)
        if first_token < end_ns
        else None,
    }
