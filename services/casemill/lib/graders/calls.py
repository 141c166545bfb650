"""Tool calls: when two are the same, and what one would do."""

import json
import re
from collections.abc import Iterable
from typing import Any

from casemill_contracts.chat import Conversation, FunctionCall

_READS = re.compile(
    "calculate|calculator|check|compute|count|describe|details|estimate|fetch|find|get|info|list|look|"
    "lookup|query|read|retrieve|search|show|status|think|track|validate|verify|view|weather"
)
_WRITES = re.compile(
    "add|and|cancel|change|create|delete|execute|insert|modify|or|remove|reset|run|send|set|update|write"
)
# Later in a name, these are mostly nouns: `get_edit_history`.
_OPENS_A_WRITE = re.compile(r"(append|apply|approve|assign|clear|edit|mark|put|reject|replace|save|submit)\b")
_CHECKS_IN_OR_OUT = re.compile(r"^check (in|out)\b(?! (of )?stock)")
_HANDOFF = re.compile(
    r"hand_?(off|over)|(?<![a-z])escalat|human(?!i[sz]e|_res|_readable)|live_agent|transfer_to_(operator|support|person)"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PROSE_KEYS = re.compile(
    "body|comment|content|description|explanation|expression|keyword|keywords|message|note|notes|q|query|"
    "question|reason|reasoning|summary|text|thought"
)
_PROSE_WORDS = 8


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def is_write(name: str) -> bool:
    """Whether a tool would change something. One whose name does not say that it reads is taken to."""
    words = _CHECKS_IN_OR_OUT.sub("", " ".join(_words(name))).split()
    writes = any(map(_WRITES.fullmatch, words)) or _OPENS_A_WRITE.match(" ".join(words))
    return bool(writes) or not any(map(_READS.fullmatch, words))


def is_handoff(name: str) -> bool:
    return is_write(name) and bool(_HANDOFF.search("_".join(_words(name))))


def declarations(conversation: Conversation, *, sides: bool = False) -> list[dict[str, Any]]:
    """Of the functions that any of its agents was offered, and with `sides` its side exchanges too."""
    offered = [conversation.tools, *(each.tools or () for each in conversation.setups)]
    offered += (each.tools for each in conversation.side_exchanges if sides)
    functions = (tool.get("function", tool) for tools in offered for tool in tools)
    return [each for each in functions if isinstance(each, dict) and "name" in each]


def declared_tools(conversation: Conversation) -> set[str]:
    return {str(each["name"]) for each in declarations(conversation)}


def arguments_of(call: FunctionCall) -> dict[str, Any] | None:
    """None unless they are a JSON object."""
    try:
        arguments = json.loads(call.arguments.strip() or "{}")
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _plain(value: Any) -> Any:
    """A value without the differences that no tool would notice: key order, 1.0 for 1, null options."""
    match value:
        case dict():
            return {key: _plain(inner) for key, inner in value.items() if inner is not None}
        case list():
            return [_plain(inner) for inner in value]
        case float() if value.is_integer():
            return int(value)
        case str():
            return value.strip()
    return value


def _canonical(value: Any) -> str:
    return json.dumps(_plain(value), sort_keys=True)


def identity(call: FunctionCall) -> tuple[str, str]:
    """Equal for two calls that a tool could not tell apart."""
    arguments = arguments_of(call)
    return call.name, call.arguments if arguments is None else _canonical(arguments)


def same_intent(recorded: FunctionCall, made: FunctionCall) -> bool:
    """Whether two calls differ at most in free text, which no two engines word alike."""
    theirs, ours = arguments_of(recorded), arguments_of(made)
    if recorded.name != made.name or theirs is None or ours is None:
        return identity(recorded) == identity(made)
    return all(
        _canonical(theirs.get(key)) == _canonical(ours.get(key))
        or (_is_prose(key, theirs.get(key) or ours.get(key)) and isinstance(ours.get(key, ""), str))
        for key in theirs | ours
    )


def among(made: FunctionCall, recorded: Iterable[FunctionCall]) -> bool:
    return any(same_intent(call, made) for call in recorded)


def _is_prose(key: str, value: Any) -> bool:
    return isinstance(value, str) and (
        any(map(_PROSE_KEYS.fullmatch, _words(key)[-1:])) or len(value.split()) >= _PROSE_WORDS
    )


def contains(given: Any, wanted: Any) -> bool:
    """Whether `given` has at least the wanted keys, at every depth, with the same values."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        return all(contains(given.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(given, list):
        return len(given) == len(wanted) and all(map(contains, given, wanted))
    # People type 1042 where a tool takes "1042".
    return _canonical(given).strip('"') == _canonical(wanted).strip('"')


def recorded_results(conversation: Conversation) -> list[tuple[int, FunctionCall, str | None]]:
    """Each recorded call, with its message's position and its result if there is one.

    Ids repeat in real recordings, so a result belongs to the latest open call with its id.
    """
    found: list[tuple[int, FunctionCall, str | None]] = []
    waiting: list[tuple[str, int]] = []
    for position, message in enumerate(conversation.messages):
        if message.tool_calls:
            waiting = [(call.id, len(found) + i) for i, call in enumerate(message.tool_calls)]
            found += [(position, call.function, None) for call in message.tool_calls]
        elif message.role == "tool" and waiting:
            entry = next((each for each in waiting if each[0] == message.tool_call_id), waiting[0])
            waiting.remove(entry)
            found[entry[1]] = (*found[entry[1]][:2], message.content or "")
    return found
