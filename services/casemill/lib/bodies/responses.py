"""What a model answered, from the body of any provider's response or from what a framework logs of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from casemill.lib.bodies import calls, langchain, streams
from casemill.lib.bodies.messages import are_messages, is_message, one_reply, to_messages, unread
from casemill.lib.bodies.parts import are_parts, is_left_out
from casemill.lib.bodies.shapes import as_dict, as_list, as_name, as_text, first, is_cut_body, structured
from casemill.lib.bodies.usage import usage_of
from casemill_contracts.chat import Message

_WRAPPERS = ("body", "outputBodyJson", "modelOutput", "result", "response", "output", "outputs", "update")
_LISTS = ("choices", "candidates", "generations", "results", "outputs")
_TEXTS = ("text", "response", "generation", "completion", "outputText", "generated_text", "output_text")
_USAGE = ("usage", "usageMetadata", "usage_metadata", "token_usage")
_FINISH = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason", "completionReason")
_OF_A_BODY = {
    "predictions",
    "generated_text",
    "promptFeedback",
    "inputTextTokenCount",
    "outputContentType",
    *_FINISH,
}
_BESIDE_A_MODEL = {"created", "created_at", "done", "object", "system_fingerprint"}
_OF_A_CHOICE = {"message", "delta", "logprobs", "generation_info", "safetyRatings", *_FINISH}
_BESIDE_AN_ERROR = {
    *("error", "errors", "Error", "type", "__type", "object", "message", "detail", "code", "param", "status"),
    *("status_code", "statusCode", "request_id", "id", "ResponseMetadata", "user_id"),
}
_MAX_WRAPPERS = 4


class Answered(NamedTuple):
    messages: tuple[Message, ...] = ()
    """One reply, or from a graph's state all that followed the user's last message."""
    facts: Mapping[str, Any] = {}
    """In the names of a fragment's fields."""
    error: str | None = None
    """Its kind and its message."""
    body: Mapping[str, Any] = {}


def answered(value: Any) -> Answered:
    """A model may answer in JSON, so what is not plainly a provider's body is text."""
    given = structured(value)
    if value in (None, "", {}):
        return Answered()
    if not isinstance(given, dict) and (chunks := streams.chunks_in(given)):
        found = _of_body(whole, 0) if (whole := streams.joined(chunks)) else None
        return found or Answered((unread("assistant", "body:stream"),))
    if (
        isinstance(given, list)
        and given
        and all("arguments" in as_dict(as_dict(e).get("function")) for e in given)
    ):
        return Answered(to_messages([{"tool_calls": given}], "assistant"))
    if isinstance(given, list) and len(given) == 1 and isinstance(given[0], dict) and not are_parts(given):
        given = given if "role" in given[0] and "usage" not in given[0] else given[0]
    if are_messages(given) and (produced := _produced(to_messages(given, "assistant"))):
        return Answered(produced)
    if isinstance(given, dict) and given and (found := _of_body(given, _MAX_WRAPPERS)):
        return found
    if isinstance(given, str) and is_cut_body(given, "role|choices|candidates|generations"):
        return Answered((unread("assistant", "body:cut"),))
    is_typed = are_parts(given) and any("type" in part and not is_left_out(part["type"]) for part in given)
    return Answered(_said(given if is_typed else as_text(value)))


def _said(content: Any) -> tuple[Message, ...]:
    return to_messages([{"content": content}], "assistant")


def _produced(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    asked = max((at for at, each in enumerate(messages, 1) if each.role == "user"), default=0)
    produced = messages[asked:]
    return (
        produced
        if any(each.role == "tool" for each in produced)
        else one_reply(produced[-1:] if asked else produced)
    )


def _of_body(body: Mapping[str, Any], wrappers: int) -> Answered | None:
    """None if it is the model's own JSON."""
    choice = _first_choice(body)
    is_body = _is_body(body, choice)
    if isinstance(chunks := body.get("outputBodyJson"), list):
        return answered(chunks)
    if body.get("type") == "succeeded":  # a result of Anthropic's batches
        return _of_body(as_dict(body.get("message")), 0)
    reply, error = _reply(body, choice, is_body), _error(body, is_body)
    if reply is None and not error and wrappers:
        inner = next((each for name in _WRAPPERS if (each := as_dict(body.get(name)))), None)
        if inner and (found := _of_body(inner, wrappers - 1)):
            known = {name: value for name, value in found.facts.items() if value is not None}
            return found._replace(facts=_facts(body, choice) | known)
    if reply is None and not error:
        if not is_body:
            return None
        blocked = _facts(body, choice)["finish_reason"] and (choice or "promptFeedback" in body)
        reply = _said("") if blocked else (unread("assistant", "body"),)
    return Answered(reply or (), _facts(body, choice), error, body)


def _is_body(body: Mapping[str, Any], choice: Mapping[str, Any]) -> bool:
    return (
        not (_OF_A_BODY.isdisjoint(body) and _OF_A_CHOICE.isdisjoint(choice))
        or ("text" in choice and ("choices" in body or "generations" in body))
        or "parts" in as_dict(choice.get("content"))
        or ("model" in body and not _BESIDE_A_MODEL.isdisjoint(body))
        or bool(usage_of(as_dict(first(body, *_USAGE))))
    )


def _first_choice(body: Mapping[str, Any]) -> dict[str, Any]:
    """Of several, the first is the reply."""
    choices = first(body, *_LISTS)
    return as_dict(next(iter(langchain.unbatched(as_list(choices))), None)) if choices else {}


def _reply(body: Mapping[str, Any], choice: Mapping[str, Any], is_body: bool) -> tuple[Message, ...] | None:
    if is_message(body, "assistant"):
        return to_messages([body], "assistant")
    if are_messages(state := structured(body.get("messages"))):
        return _produced(to_messages(state, "assistant"))
    items = structured(body.get("output"))
    if isinstance(items, list) and (body.get("object") == "response" or are_messages(items)):
        return one_reply(to_messages(items, "assistant"))
    for holder in (choice, body, as_dict(body.get("output"))):
        message = first(holder, "message", "content")
        if isinstance(message, dict) and (is_message(message, "assistant") or (is_body and holder is choice)):
            return to_messages([message], "assistant")
        text = next((holder[name] for name in _TEXTS if name in holder), None)
        if isinstance(text, str) and is_body:
            return _said(text)
    return None


def _error(body: Mapping[str, Any], is_body: bool) -> str | None:
    error = first(body, "error", "Error", "errors")
    status = first(body, "status_code", "statusCode")
    failed = isinstance(status, int) and status >= 400
    if failed and (inner := as_dict(body.get("body"))):
        error = first(inner, "error", "Error") or inner
    elif not error and (
        failed or "__type" in body or body.get("object") == "error" or body.keys() == {"detail"}
    ):
        error = dict(body)
    elif not error or not (failed or body.keys() <= _BESIDE_AN_ERROR or is_body or "object" in body):
        return None
    return calls.error_text(error, status if failed else None)


def _facts(body: Mapping[str, Any], choice: Mapping[str, Any]) -> dict[str, Any]:
    message = langchain.plain(as_dict(choice.get("message")) or dict(body))
    beside = (message.get("response_metadata"), body.get("llm_output"), choice.get("generation_info"))
    fields = {name: value for each in beside for name, value in as_dict(each).items()} | dict(body)
    usage = as_dict(message.get("usage_metadata") or first(fields, *_USAGE))
    # Ollama and the models on Bedrock put their counts beside the text.
    counts = {name: value for name, value in body.items() if name.endswith("_count")}
    if "inputTextTokenCount" in body:
        counts = {"input": body["inputTextTokenCount"], "output": choice.get("tokenCount")}
    cut_short = as_dict(body.get("incomplete_details")).get("reason")
    blocked = "content_filter" if as_dict(body.get("promptFeedback")).get("blockReason") else None
    return usage_of(as_dict(usage.get("tokens")) or usage or counts) | {
        "model": as_name(first(fields, "model", "model_name", "modelVersion", "model_version")),
        "service_tier": as_name(usage.get("service_tier") or body.get("service_tier")),
        "response_id": as_name(first(fields, "id", "responseId", "response_id")),
        "finish_reason": calls.finish_reason(
            first(choice, *_FINISH) or cut_short or first(fields, *_FINISH) or blocked
        ),
    }
