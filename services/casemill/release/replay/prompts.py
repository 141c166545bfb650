"""What is sent to an engine. Nothing in it can make the engine fetch or run anything."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from casemill.lib.engines.completion import Thinking
from casemill.lib.engines.workarounds import short_id
from casemill.lib.graders.passages import in_prompt, ranked
from casemill.release.replay.inferred import INFERRED_FORMAT
from casemill.release.replay.recording import system_prompt
from casemill_contracts.chat import Conversation, Message
from casemill_contracts.engine import Engine

# Only what is known to shape an answer is passed on, since an unknown parameter may switch on a tool.
_SAMPLING = (
    "temperature",
    "top_p",
    "max_tokens",
    "max_completion_tokens",
    "stop",
    "frequency_penalty",
    "presence_penalty",
    "response_format",
    "reasoning_effort",
)
_TOOL_USE = ("tool_choice", "parallel_tool_calls")
_LIMITS = ("max_tokens", "max_completion_tokens")
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
"""OpenAI's limit on the length of a tool call's id, and Anthropic's on its characters."""

OwnThinking = Callable[[Message], Thinking | None]
"""For a message that the engine itself wrote, what came with it."""


def chat_request(
    engine: Engine,
    messages: Sequence[Message],
    tools: Iterable[Mapping[str, Any]],
    parameters: Mapping[str, Any],
    seed: int,
    thinking: OwnThinking = lambda message: None,
) -> tuple[dict[str, Any], set[str]]:
    """The body of a call, and the kinds of thing that were left out of it."""
    offered = [_function(tool) for tool in tools]
    functions = [tool for tool in offered if tool]
    chosen = {key: parameters[key] for key in (*_SAMPLING, *_TOOL_USE) if key in parameters}
    if "max_completion_tokens" in chosen:  # libraries record both names, and OpenAI refuses the pair
        chosen["max_tokens"] = None
    if engine.parameters.keys() & _LIMITS:
        chosen |= dict.fromkeys(_LIMITS)
    if isinstance(effort := chosen.get("reasoning_effort"), str):  # Gemini's levels are in capitals
        chosen["reasoning_effort"] = effort.lower()
    chosen = {"seed": seed} | chosen | engine.parameters
    chosen["tool_choice"] = _tool_choice(chosen.get("tool_choice"))
    body = {key: value for key, value in chosen.items() if value is not None}
    # Engines refuse an empty list of tools, and a choice among none.
    body = body | {"tools": functions} if functions else {k: body[k] for k in body if k not in _TOOL_USE}
    removed = {"hosted tools"} if None in offered else set()
    if any(message.media for message in messages):
        removed.add("media")
    match body.get("response_format"):
        case {"json_schema": {"name": name}} if name == INFERRED_FORMAT:
            removed.add("the response schema, which was inferred from the recorded answer")
    return body | {"model": engine.model, "messages": _wire(messages, thinking)}, removed


def _tool_choice(given: Any) -> Any:
    """In the form of Chat Completions, from those of the Responses API and Anthropic. Never a hosted tool."""
    match given:
        case {"type": "function", "function": {"name": name}} | {"type": "function" | "tool", "name": name}:
            return {"type": "function", "function": {"name": name}}
        case "any" | {"type": "any"}:
            return "required"
        case {"type": "auto" | "none" as kind}:
            return kind
    return None if isinstance(given, dict) else given


def with_system_prompt(messages: Sequence[Message], prompt: str | None) -> Sequence[Message]:
    if prompt is None:
        return messages
    has_one = system_prompt(messages) is not None
    return [Message(role="system", content=prompt), *messages[has_one:]]


def with_passages(messages: Sequence[Message], recording: Conversation, *, traced: bool) -> Sequence[Message]:
    """Adds the passages that a new system prompt has displaced, or that a written case only lists."""
    retrieved = [passage for each in recording.retrievals for passage in each.passages]
    passages = in_prompt(retrieved, recording.opening)
    if not (traced or in_prompt(retrieved, recording.messages)):
        passages = ranked(recording.retrievals)
    if len(in_prompt(passages, messages)) == len(passages):
        return messages
    listed = [
        f"[{number}] {f'({each.id}) ' * bool(each.id)}{each.text}" for number, each in enumerate(passages, 1)
    ]
    own = [] if (prompt := system_prompt(messages)) is None else [prompt]
    return with_system_prompt(messages, "\n\n".join([*own, "Retrieved passages:", *listed]))


def _function(tool: Mapping[str, Any]) -> dict[str, Any] | None:
    """A function's declaration in OpenAI's form, or None for a tool that the engine would run itself."""
    declared = tool.get("function", tool)
    if tool.get("type", "function") != "function" or not isinstance(declared, dict) or "name" not in declared:
        return None
    function = {key: declared[key] for key in ("name", "description", "strict") if declared.get(key)}
    schema = (
        declared.get("parameters") or declared.get("input_schema") or {"type": "object", "properties": {}}
    )
    return {"type": "function", "function": function | {"parameters": schema}}


def _wire(messages: Sequence[Message], thinking: OwnThinking) -> list[dict[str, Any]]:
    """OpenAI's form, with an id of its own for each tool call: recordings repeat them, or have none that fits."""
    wire = []
    seen: set[str] = set()
    waiting: list[tuple[str, str]] = []
    for message in messages:
        sent = message.to_openai()
        if own := thinking(message):
            own.put_back(sent)
        if message.role == "developer":
            sent["role"] = "system"
        if message.tool_calls:
            waiting = []
        elif sent["content"] is None:
            sent["content"] = ""
        for call in sent.get("tool_calls", ()):
            given = call["id"]
            # An engine takes its own ids, and some keep a signature in them.
            if given in seen or not (_PORTABLE_ID.fullmatch(given) or (own and given)):
                call["id"] = next(new for n in itertools.count(len(seen)) if (new := short_id(n)) not in seen)
            seen.add(call["id"])
            waiting.append((given, call["id"]))
        if message.role == "tool" and waiting:
            pair = next((each for each in waiting if each[0] == message.tool_call_id), waiting[0])
            waiting.remove(pair)
            sent["tool_call_id"] = pair[1]
        elif message.role == "tool":  # engines refuse a result that answers no call
            sent = {"role": "user", "content": sent["content"]}
        wire.append(sent)
    return wire
