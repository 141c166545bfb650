"""What every dialect's reader returns, and the pieces that they share."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json

from casemill.lib.bodies import calls
from casemill.lib.bodies.messages import one_reply, to_messages, tool_exchange
from casemill.lib.bodies.shapes import as_dict, as_list
from casemill.lib.files.json_text import decoded
from casemill_contracts.chat import Conversation, Message

_MAX_PATH = 16


class SpanContent(NamedTuple):
    kind: Literal["model_call", "message", "tool_call", "retrieval", "span"]
    conversation: Conversation = Conversation()
    facts: Mapping[str, Any] = {}
    """A fragment's fields that only this dialect knows where to find."""


def model_call(
    prompt: Sequence[Message],
    reply: Sequence[Message],
    *,
    tools: Any = None,
    parameters: Mapping[str, Any],
    truncated: bool = False,
    facts: Mapping[str, Any] = {},
) -> SpanContent:
    conversation = Conversation(
        messages=(*prompt, *one_reply(reply)),
        history_length=len(prompt),
        tools=calls.to_tools(tools),
        parameters=calls.to_parameters(parameters),
    )
    remote = parameters.get("previous_response_id") or parameters.get("conversation")
    missing = "truncated" if truncated else "remote_history" if remote else None
    return SpanContent("model_call", conversation, {**facts, "missing": missing})


def tool_call(name: Any, call_id: Any, arguments: Any, result: Any) -> SpanContent:
    return SpanContent("tool_call", Conversation(messages=tool_exchange(name, call_id, arguments, result)))


def retrieval(query: Any, documents: Any, index_version: Any = None) -> SpanContent:
    return SpanContent(
        "retrieval", Conversation(retrievals=(calls.to_retrieval(query, documents, index_version),))
    )


def wrapper(output: Any = None) -> SpanContent:
    """An agent's or a chain's span. What it returned tells the answer from a guard's or a router's reply."""
    if isinstance(output, str) and output and output[0] not in "{[":
        return SpanContent("span", Conversation(messages=to_messages([output], "assistant")))
    return SpanContent("span")


def json_messages(value: Any, default_role: str) -> tuple[tuple[Message, ...], bool]:
    """The messages in an attribute, and whether a limit on its length cut them short."""
    whole = decoded(value)
    if not is_cut(whole):
        return to_messages(whole, default_role), False
    try:
        messages = to_messages(from_json(whole, allow_partial=True), default_role)
    except ValueError:
        messages = ()
    return tuple(message for message in messages if message.content), True


def is_cut(value: Any) -> bool:
    """Whether an attribute that should hold JSON holds only its beginning."""
    return isinstance(value, str) and value.startswith(("[", "{")) and isinstance(decoded(value), str)


def indexed(attributes: Mapping[str, Any], prefix: str) -> list[Any]:
    """A list that was flattened into attributes such as `PREFIX0.role` and `PREFIX0.tool_calls.1.id`."""
    tree: dict[str, Any] = {}
    for name, value in attributes.items():
        if name.startswith(prefix):
            *path, leaf = name[len(prefix) :].split(".", _MAX_PATH)
            node = tree
            for step in path:
                if not isinstance(node.get(step), _Branch):
                    node[step] = _Branch()
                node = node[step]
            node[leaf] = value
    return _numbered(tree)


class _Branch(dict[str, Any]):
    """Told apart from an attribute whose own value is a map."""


def _numbered(node: dict[str, Any]) -> list[Any]:
    numbers = sorted((key for key in node if key.isdecimal()), key=lambda key: (len(key), key))
    return [_listed(node[key]) for key in numbers]


def _listed(node: Any) -> Any:
    if not isinstance(node, _Branch):
        return node
    if all(map(str.isdecimal, node)):
        return _numbered(node)
    return {key: _listed(value) for key, value in node.items()}


def under(attributes: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {name[len(prefix) :]: value for name, value in attributes.items() if name.startswith(prefix)}


def arguments_of(recorded: Any) -> Any:
    """A decorator records a function's input as `args` and `kwargs`."""
    fields = as_dict(recorded)
    if fields.keys() != {"args", "kwargs"}:
        return recorded
    return fields["kwargs"] or next(iter(as_list(fields["args"])), None)
