"""What a trace did not record and an engine needs: the tools that it may call, and the schema of a JSON answer."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from casemill.lib.graders.calls import arguments_of, declared_tools
from casemill.release.replay.recording import system_prompt
from casemill.release.replay.tables.manifest import RunCase
from casemill_contracts.chat import Conversation, FunctionCall, Message, ToolCall
from casemill_contracts.checks import ToolCallCheck
from casemill_contracts.stubs import Stub

INFERRED_FORMAT = "inferred_from_recorded_answer"
_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


def with_tools(cases: Sequence[RunCase]) -> list[RunCase]:
    """Offer each agent that declares no tools those that were called under the same system prompt."""
    alike: defaultdict[object, list[Message]] = defaultdict(list)
    for case in cases:
        for _, key, messages in _agents(case):
            alike[key] += messages
    tools = {key: inferred_tools(messages) for key, messages in alike.items()}
    offering = (_offering(case, {agent: tools[key] for agent, key, _ in _agents(case)}) for case in cases)
    return [case.model_copy(update={"conversation": with_schemas(case.conversation)}) for case in offering]


def with_stubbed_tools(case: RunCase) -> Conversation:
    """A fix may use a tool that production did not have. Its stubs and checks show its arguments."""
    chat = case.conversation
    if not (case.stubs or case.shared_stubs):
        return chat
    known = declared_tools(chat)
    stubs = [stub for stub in (*case.stubs, *case.shared_stubs) if stub.name not in known]
    asked = [each for each in case.expectation.required if each.type == "tool_call"]
    calls = tuple(
        ToolCall(function=FunctionCall(name=each.name, arguments=json.dumps(each.arguments)))
        for each in list[Stub | ToolCallCheck]([*stubs, *asked])
        if any(each.name == stub.name for stub in stubs)
    )
    new = inferred_tools([Message(role="assistant", tool_calls=calls)])
    # Nothing says whose tool it is to be, so every agent gets it.
    setups = tuple(
        each if each.tools is None else each.model_copy(update={"tools": (*each.tools, *new)})
        for each in chat.setups
    )
    return chat.model_copy(update={"tools": (*chat.tools, *new), "setups": setups})


def with_schemas(chat: Conversation) -> Conversation:
    """The GenAI conventions say "json" both for a schema and for none. If the prompt does not ask for JSON,
    only a schema told the model its fields, and the recorded answer shows what they were."""

    def of_setup(at: int) -> dict[str, Any]:
        own = [
            position
            for position in range(chat.history_length, len(chat.messages))
            if chat.messages[position].role == "assistant" and chat.setup_at(position).at == at
        ]
        prompt = chat.prompt_at(own[-1]) if own else ()
        return _with_schema(chat.parameters_at(at), prompt, [chat.messages[position] for position in own])

    parameters = chat.parameters if chat.setup_at(0) in chat.setups else of_setup(0)
    setups = [
        each.model_copy(update={"parameters": own})
        if (own := of_setup(each.at)) != (parameters if each.parameters is None else each.parameters)
        else each
        for each in chat.setups
    ]
    sides = [
        each.model_copy(update={"parameters": _with_schema(each.parameters, each.prompt, [each.reply])})
        for each in chat.side_exchanges
    ]
    return chat.model_copy(
        update={"parameters": parameters, "setups": tuple(setups), "side_exchanges": tuple(sides)}
    )


def _with_schema(
    parameters: dict[str, Any], prompt: Sequence[Message], replies: Sequence[Message]
) -> dict[str, Any]:
    if parameters.get("response_format") != {"type": "json_object"} or any(
        "json" in (each.content or "").lower() for each in prompt
    ):
        return parameters
    with suppress(ValueError, RecursionError):
        answers = [json.loads(each.content or "") for each in replies if not each.tool_calls]
        if answers and all(isinstance(each, dict) and each.keys() == answers[0].keys() for each in answers):
            schemas = [_schema(each) for each in answers]
            # A field whose type varies, or that was null, may hold anything.
            fields: dict[str, Any] = {
                key: shape if all(each["properties"][key] == shape for each in schemas) else {}
                for key, shape in schemas[0]["properties"].items()
            }
            required = [key for key in fields if answers[-1][key] is not None]
            schema = {"type": "object", "properties": fields, "required": required}
            named = {"name": INFERRED_FORMAT, "schema": schema}
            return parameters | {"response_format": {"type": "json_schema", "json_schema": named}}
    return parameters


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
        has_prompt = system_prompt(prompt) is not None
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
    if value is None:
        return {}
    schema: dict[str, Any] = {"type": _JSON_TYPES.get(type(value), "string")}
    if isinstance(value, list):
        schema["items"] = _schema(value[0]) if value else {}
    elif isinstance(value, dict):
        schema["properties"] = {key: _schema(inner) for key, inner in value.items()}
    return schema
