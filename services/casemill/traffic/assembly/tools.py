"""Which tools a request called, which failed, and which were called with bad arguments."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from casemill.lib.files.json_text import decoded, parse_json
from casemill.lib.text.placeholders import PLACEHOLDER
from casemill.traffic.assembly.spans import tool_name
from casemill_contracts.chat import Conversation, Message, ToolCall
from casemill_contracts.raw import Fragment

_FAILURE = re.compile(
    r"\W{0,8}(?:error\b|exception\b|traceback \(|[a-z]{1,40}(?:error|exception):|错误)", re.IGNORECASE
)
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


class ToolUse(NamedTuple):
    tools: tuple[str, ...]
    failed_tools: tuple[str, ...]
    malformed_tools: tuple[str, ...]


def tool_use(conversation: Conversation, spans: Sequence[Fragment] = ()) -> ToolUse:
    """A call may show in the messages, in a span of its own or in both, and counts once."""
    produced = conversation.messages[conversation.history_length :]
    calls = [call for message in produced for call in message.tool_calls]
    calls += [call for exchange in conversation.side_exchanges for call in exchange.reply.tool_calls]
    if not calls and not spans:
        return ToolUse((), (), ())
    names = [call.function.name for call in calls]
    names += (Counter(map(tool_name, spans)) - Counter(names)).elements()
    failed_spans = (span for span in spans if span.error or any(map(_failed, span.conversation.messages[1:])))
    failed = Counter(_failures(produced)) | Counter(map(tool_name, failed_spans))
    functions = (tool.get("function") for tool in conversation.tools)
    schemas = {str(each.get("name")): each.get("parameters") for each in functions if isinstance(each, dict)}
    recorded = any(message.content for message in conversation.messages)  # else the arguments were not either
    malformed = (call.function.name for call in calls if recorded and not _well_formed(call, schemas))
    return ToolUse(tuple(names), tuple((failed & Counter(names)).elements()), tuple(malformed))


def _failures(messages: Sequence[Message]) -> Iterator[str]:
    # Ids are resolved as we go, because some engines use the same id again in a later turn.
    called: dict[str | None, str] = {}
    for message in messages:
        for call in message.tool_calls:
            called[call.id] = called[None] = call.function.name
        if message.role == "tool" and _failed(message):
            yield called.get(message.tool_call_id or "?") or message.name or called.get(None, "")


def _failed(result: Message) -> bool:
    text = result.content or ""
    if not text.startswith(("{", "[")):
        return _FAILURE.match(text) is not None
    fields = decoded(text) if 'rror"' in text else text
    if isinstance(fields, dict):
        return bool(fields.get("error") or fields.get("isError") or fields.get("status") == "error")
    return False


def _well_formed(call: ToolCall, schemas: Mapping[str, Any]) -> bool:
    try:
        arguments = parse_json(call.function.arguments)
    except ValueError:
        return False
    return isinstance(arguments, dict) and _fits(arguments, schemas.get(call.function.name))


def _fits(value: Any, schema: Any) -> bool:
    """Checks types, required and unknown keys, and enums.

    A full validator would follow a sender's references and run its patterns, on all traffic, and would
    fault every value that redaction has replaced.
    """
    if not isinstance(schema, dict) or (isinstance(value, str) and PLACEHOLDER.search(value)):
        return True
    if not _has_type(value, schema.get("type")):
        return False
    if isinstance(options := schema.get("enum"), list) and value not in options:
        return False
    if isinstance(value, list):
        return all(_fits(item, schema.get("items")) for item in value)
    if isinstance(value, dict):
        required, known = schema.get("required"), schema.get("properties")
        known = known if isinstance(known, dict) else {}
        if isinstance(required, list) and any(str(name) not in value for name in required):
            return False
        if schema.get("additionalProperties") is False and value.keys() - known.keys():
            return False
        return all(_fits(item, known.get(name)) for name, item in value.items())
    return True


def _has_type(value: Any, declared: Any) -> bool:
    names = [str(name) for name in (declared if isinstance(declared, list) else [declared])]
    kind = int if isinstance(value, float) and value.is_integer() else type(value)
    return any(name not in _TYPES or kind in _TYPES[name] for name in names)
