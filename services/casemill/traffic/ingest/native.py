"""Native request records, whether they come from a program or from a spreadsheet."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from casemill.lib.bodies import calls
from casemill.lib.bodies.messages import to_messages
from casemill.lib.bodies.shapes import Unreadable, as_text, first, structured
from casemill.lib.bodies.usage import COUNTS
from casemill.lib.files import values
from casemill_contracts.api.ingest import DateOrder
from casemill_contracts.chat import Conversation
from casemill_contracts.native import NativeRequest
from casemill_contracts.raw import Fragment

DEFAULT_APP = "default"

_NO_ERROR = {"ok", "success", "{}"}
_COPIED = set(NativeRequest.model_fields) & set(Fragment.model_fields)
_OWN = [name for name in NativeRequest.model_fields if name != "feedback"]
_SUBSTANCE = {"messages", "input_tokens", "output_tokens", "latency_ms", "error", "model"}


class Defaults(NamedTuple):
    """What the sender said about a whole batch."""

    app: str | None = None
    dates: DateOrder | None = None


def read_request(fields: Mapping[str, Any], defaults: Defaults, derive_id: Callable[[], str]) -> Fragment:
    try:
        return _request(fields, defaults, derive_id)
    except ValidationError as error:
        raise Unreadable.of(error) from None


def _request(fields: Mapping[str, Any], defaults: Defaults, derive_id: Callable[[], str]) -> Fragment:
    given = tidied(fields, _OWN, defaults, _typed)
    record = NativeRequest.model_validate(given)
    if not _SUBSTANCE & given.keys():
        raise Unreadable("has no messages, token counts, latency, model or error")
    app, request_id = record.app or defaults.app or DEFAULT_APP, record.request_id or derive_id()
    attributes = {
        name: as_text(value) for name, value in record.attributes.items() if value not in (None, "")
    }
    derived = {
        "app": app,
        "request_id": request_id,
        "started_at": record.timestamp,
        "prompt_version": record.prompt_version or attributes.get("prompt_version"),
        "finish_reason": calls.finish_reason(record.finish_reason),
        "error": record.error and calls.error_kind(record.error),
        "attributes": attributes,
        "conversation": Conversation(
            messages=to_messages(record.messages),
            tools=calls.to_tools(record.tools),
            parameters=calls.to_parameters(record.parameters),
            retrievals=tuple(
                calls.to_retrieval(each.get("query"), each.get("passages"), each.get("index_version"))
                for each in record.retrievals
            ),
            error_message=record.error,
        ),
    }
    return Fragment(kind="request", **{name: getattr(record, name) for name in _COPIED} | derived)


def tidied(
    fields: Mapping[str, Any], names: Iterable[str], defaults: Defaults, typed: Callable[[str, Any], Any]
) -> dict[str, Any]:
    """The record's fields that have a value, each turned from its spelling into its type."""
    tidy = {}
    for name in names:
        if not values.is_blank(value := fields.get(name)):
            try:
                if name.endswith("_id"):
                    values.check_id(value)
                value = values.moment(value, defaults.dates) if name == "timestamp" else typed(name, value)
            except ValueError as error:
                raise Unreadable(f"{name} {error}") from None
            if value is not None:
                # An id column with gaps comes out of a data frame as 17.0.
                tidy[name] = int(value) if isinstance(value, float) and value.is_integer() else value
    return tidy


def _typed(name: str, value: Any) -> Any:
    match name:
        case _ if name in COUNTS:
            return values.number(value, whole=True)
        case "latency_ms" | "first_token_ms":
            return values.number(value)
        case "cost_usd":
            return values.number(value.strip().removeprefix("$") if isinstance(value, str) else value)
        case "error":
            return error_text(value)
        case "messages" | "tools" | "parameters" | "retrievals" | "attributes":
            return structured(value)
    return value


def error_text(value: Any) -> str | None:
    if isinstance(value, dict):
        parts = (first(value, "type", "code", "name"), value.get("message"))
        value = ": ".join(as_text(part) for part in parts if part) or value
    if values.truth(value) is False or as_text(value).lower() in _NO_ERROR:
        return None
    return "error" if values.truth(value) else as_text(value)
