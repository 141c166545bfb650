"""Tools for traces that recorded none: an engine calls only what it is offered."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from casemill.lib.graders.calls import arguments_of
from casemill.release.replay.tables.manifest import RunCase
from casemill_contracts.chat import Conversation, Message

_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


def with_tools(cases: Sequence[RunCase]) -> list[RunCase]:
    """Offer each agent that declares no tools those that were called under the same system prompt."""
    alike: defaultdict[object, list[Message]] = defaultdict(list)
    for case in cases:
        for _, key, messages in _agents(case):
            alike[key] += messages
    tools = {key: inferred_tools(messages) for key, messages in alike.items()}
    return [_offering(case, {agent: tools[key] for agent, key, _ in _agents(case)}) for case in cases]


def _agents(case: RunCase) -> Iterator[tuple[object, object, list[Message]]]:
    """Each without tools, by its name or else its side exchange's number: whom it is like, and what it said."""
    chat = case.conversation
    said: defaultdict[str, list[Message]] = defaultdict(list)
    prompts = {each.agent: each.prompt(chat.messages[: each.at]) for each in reversed(chat.setups)}
    prompts[chat.agent] = chat.messages
    declaring = {
        chat.setup_at(at).agent for at in (0, *(each.at for each in chat.setups)) if chat.tools_at(at)
    }
    for at, message in enumerate(chat.messages):
        said[chat.setup_at(at).agent].append(message)
    found: list[tuple[object, Sequence[Message], list[Message]]] = [
        (agent, prompt, said[agent]) for agent, prompt in prompts.items() if agent not in declaring
    ]
    found += (
        (n, each.prompt, [each.reply])
        for n, each in enumerate(chat.side_exchanges)
        if each.agent and not each.tools
    )
    for agent, prompt, messages in found:
        has_prompt = any(message.role in ("system", "developer") for message in prompt[:1])
        yield agent, (case.tenant, prompt[0]) if has_prompt else (case.case_id, agent), messages


def _offering(case: RunCase, tools: dict[object, Any]) -> RunCase:
    if not tools:
        return case
    chat: Conversation = case.conversation
    changes = {
        "tools": tools.get(chat.agent, chat.tools),
        "setups": tuple(
            each.model_copy(update={"tools": tools.get(each.agent, each.tools)}) for each in chat.setups
        ),
        "side_exchanges": tuple(
            each.model_copy(update={"tools": tools.get(n, each.tools)})
            for n, each in enumerate(chat.side_exchanges)
        ),
    }
    return case.model_copy(update={"conversation": chat.model_copy(update=changes)})


def inferred_tools(messages: Iterable[Message]) -> tuple[dict[str, Any], ...]:
    """Declarations made from recorded calls."""
    found: dict[str, dict[str, Any]] = {}
    for call in (call for message in messages for call in message.tool_calls):
        arguments = arguments_of(call.function) or {}
        found[call.function.name] = found.get(call.function.name, {}) | {
            key: _schema(value) for key, value in arguments.items() if value not in (None, [])
        }
    return tuple(
        {
            "type": "function",
            "function": {"name": name, "parameters": {"type": "object", "properties": known}},
        }
        for name, known in sorted(found.items())
    )


def _schema(value: Any) -> dict[str, Any]:
    """The shape of a value and none of its content, since it is offered to other people's cases."""
    schema: dict[str, Any] = {"type": _JSON_TYPES.get(type(value), "string")}
    if isinstance(value, list):
        schema["items"] = _schema(value[0]) if value else {}
    elif isinstance(value, dict):
        schema["properties"] = {key: _schema(inner) for key, inner in value.items()}
    return schema
