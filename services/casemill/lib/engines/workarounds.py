"""Changing a request so that an engine which refused it takes it.

Engines are told apart by what they answer and never by their address, since any of them may be behind a gateway.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from casemill.lib.engines.faults import Fault

Body = dict[str, Any]

UNSIGNED = "skip_thought_signature_validator"
"""What Gemini takes as the signature of a call that another model made."""
_NO_REASONING = " "  # Kimi takes an empty text for a missing one
_REASONING = ("reasoning_content", "reasoning", "reasoning_details")
_ESSENTIAL = frozenset({"model", "messages", "tools", "response_format"})
_OTHER_LIMIT = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_UNSUPPORTED = re.compile(
    r"unsupported|not support|unknown|unrecognized|unavailable|not permitted|not enabled|only the default"
    r"|must be verified|deprecated",
    re.IGNORECASE,
)


class Workaround(NamedTuple):
    name: str
    """What is then not sent as it was recorded."""
    change: Callable[[Body], Body]
    lasting: bool
    """Whether every request with the same settings needs it, whatever its messages and tools."""


def settings_of(body: Body) -> str:
    """What a lasting workaround is remembered by. One case's refusal says nothing about other settings."""
    settings = {key: value for key, value in body.items() if key not in ("messages", "tools", "seed")}
    return json.dumps([settings, "tools" in body], sort_keys=True)


def applied(body: Body, workarounds: Iterable[Workaround]) -> tuple[Body, tuple[str, ...]]:
    """The request to send, and the names of the workarounds that made a difference to it."""
    names = set()
    for each in (*workarounds, _SAY_JSON):
        if (changed := each.change(body)) != body:
            body = changed
            names.add(each.name)
    return body, tuple(sorted(names))


def remedy(
    sent: Body, fault: Fault, tried: Collection[Workaround], kept: Collection[str]
) -> Workaround | None:
    """The next thing to try after this answer. The parameters in `kept` were asked for, and are never dropped."""
    if fault.reason not in ("rejected", "engine_error"):  # a chat template's complaint can come as a 500
        return None
    found = [each for complaint, each in _OF_MESSAGES if re.search(complaint, fault.detail, re.IGNORECASE)]
    if fault.reason == "rejected":
        found += _of_parameters(sent, fault.detail, kept)
    names = {each.name for each in tried}
    return next((each for each in found if each.name not in names and each.change(sent) != sent), None)


def _of_parameters(sent: Body, message: str, kept: Collection[str]) -> Iterator[Workaround]:
    """For the parameters that a refusal names, in its order."""
    unsupported = bool(_UNSUPPORTED.search(message))
    places = {
        name: found.start()
        for name in sent.keys() - _ESSENTIAL
        if (found := re.search(rf"\b{re.escape(name).replace('_', '[ _]?')}\b", message, re.IGNORECASE))
    }
    for name in sorted(places, key=lambda name: (places[name], -len(name))):
        if name in _OTHER_LIMIT:
            yield Workaround(f"parameter {name}", partial(_renamed, name), unsupported)
        if name not in kept and not (name in _OTHER_LIMIT and _OTHER_LIMIT[name] in kept):
            # Whether a choice of tool is possible depends on the case's tools and on what was said.
            lasting = name in ("seed", "stream", "stream_options") or (unsupported and name != "tool_choice")
            dropped = "the token limit" if name in _OTHER_LIMIT else f"parameter {name}"
            yield Workaround(dropped, partial(_without, name), lasting)
    names_format = re.search(
        r"response[ _]?(format|mime)|json[ _](schema|object|mode)", message, re.IGNORECASE
    )
    if names_format and unsupported and "response_format" not in kept:
        yield Workaround("the response schema", _schema_in_words, True)
        yield Workaround(
            "parameter response_format", lambda body: _without("response_format", _say_json(body)), True
        )


def _without(name: str, body: Body) -> Body:
    gone = (name, "stream_options") if name == "stream" else (name,)
    return {key: value for key, value in body.items() if key not in gone}


def _renamed(name: str, body: Body) -> Body:
    return {_OTHER_LIMIT[key] if key == name else key: value for key, value in body.items()}


def _told(body: Body, instruction: str) -> Body:
    """Added to the first system or user message. Some engines take no system message, so none is made."""
    messages = [*body["messages"]]
    at = next((at for at, each in enumerate(messages) if each["role"] in ("system", "user")), None)
    if at is not None:
        messages[at] = messages[at] | {"content": f"{messages[at]['content']}\n\n{instruction}"}
    return body | {"messages": messages}


def _say_json(body: Body) -> Body:
    """OpenAI refuses this format unless a message has the word, and others then write spaces without end."""
    if body.get("response_format") != {"type": "json_object"}:
        return body
    said = any("json" in (each.get("content") or "").lower() for each in body["messages"])
    return body if said else _told(body, "Answer in JSON.")


def _schema_in_words(body: Body) -> Body:
    match body.get("response_format"):
        case {"json_schema": {"schema": schema}}:
            told = _told(body, f"Answer in JSON of this schema: {json.dumps(schema, ensure_ascii=False)}")
            return told | {"response_format": {"type": "json_object"}}
    return body


def _each_message(change: Callable[[Body], Body]) -> Callable[[Body], Body]:
    return lambda body: body | {"messages": [change(message) for message in body["messages"]]}


def _signed(message: Body) -> Body:
    """Gemini signs only the first call of a reply, and wants the others back as they came."""
    calls = message.get("tool_calls")
    if not calls or "extra_content" in calls[0]:
        return message
    unsigned = {"extra_content": {"google": {"thought_signature": UNSIGNED}}}
    return message | {"tool_calls": [call | unsigned for call in calls]}


def _reasoned(message: Body) -> Body:
    if message["role"] != "assistant":
        return message
    return {"reasoning_content": message.get("reasoning") or _NO_REASONING} | message


def _lacking(*fields: str) -> Callable[[Body], Body]:
    return _each_message(lambda message: {key: value for key, value in message.items() if key not in fields})


def short_id(number: int) -> str:
    """Nine letters and digits. Mistral takes no other id for a tool call, and every engine takes this."""
    return f"call{number:05}"


def _with_short_ids(body: Body) -> Body:
    ids: dict[str, str] = {}

    def renumbered(message: Body) -> Body:
        if calls := message.get("tool_calls"):
            calls = [call | {"id": ids.setdefault(call["id"], short_id(len(ids)))} for call in calls]
            return message | {"tool_calls": calls}
        return (
            message | {"tool_call_id": ids[own]} if (own := message.get("tool_call_id")) in ids else message
        )

    return _each_message(renumbered)(body)


def _alternating(body: Body, *, system: bool = True) -> Body:
    """For chat templates that want at most one system message, and then user and assistant in turn."""
    messages: list[Body] = []
    for message in body["messages"]:
        opens = system and all(each["role"] == "system" for each in messages)
        if message["role"] == "system" and not opens:
            message = message | {"role": "user"}
        last = messages[-1] if messages else {"role": ""}
        # Nobody is given words: what the user says after a tool's result goes with that result.
        follows_result = (last["role"], message["role"]) == ("tool", "user")
        if follows_result or (last["role"] == message["role"] != "tool" and "tool_calls" not in last):
            text = "\n\n".join(filter(None, (last["content"], message["content"])))
            messages[-1] = (last if follows_result else message) | {"content": text}
        else:
            messages.append(message)
    return body | {"messages": messages}


_SAY_JSON = Workaround("the prompt, which had to name JSON", _say_json, False)
_OF_MESSAGES = (
    (r"thought[ _]?signature", Workaround("thought signatures", _each_message(_signed), True)),
    # Some engines demand reasoning and some forbid it, in much the same words.
    (r"reasoning_content", Workaround("recorded reasoning", _each_message(_reasoned), True)),
    (
        r"reasoning_(content|details)|messages.{0,80}\breasoning\b",
        Workaround("the engine's reasoning", _lacking(*_REASONING), True),
    ),
    (
        r"tool[ _]?(call|use)s?(\[\d+\]|\.\d+)?[ _.]?id\b",
        Workaround("the ids of tool calls", _with_short_ids, True),
    ),
    (r"messages(\[\d+\]|\.\d+)\.name", Workaround("the names of speakers", _lacking("name"), False)),
    (
        r"roles must alternate|unexpected role|system message must be|successive user or assistant",
        Workaround("the order of roles", _alternating, False),
    ),
    (
        r"system role not supported|developer instruction is not enabled|does not support 'system'",
        Workaround("the system role", partial(_alternating, system=False), False),
    ),
)
