"""The main conversation among a trace's model calls.

Each call repeats the history, so the last call of a thread holds all of it. Calls outside that thread,
such as a router's, a guard's or a sub-agent's, are side exchanges.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from casemill.traffic.assembly.spans import Tree, start, tool_name
from casemill_contracts.chat import Conversation, Exchange, Message
from casemill_contracts.raw import Fragment


class Thread(NamedTuple):
    first: Fragment
    last: Fragment
    conversation: Conversation


def main_thread(tree: Tree) -> Thread:
    earlier = _predecessors(tree.calls)
    chain = [_last_call(tree)]
    while chain[-1] in earlier:
        chain.append(earlier[chain[-1]])
    first, last = tree.calls[chain[-1]], tree.calls[chain[0]]
    text, inside = last.conversation, set(chain)
    conversation = Conversation(
        messages=(*text.messages, *_closing_results(last, tree.tools)),
        history_length=_history_length(first, last),
        side_exchanges=tuple(
            Exchange(prompt=_prompt(call), reply=reply)
            for index, call in enumerate(tree.calls)
            if index not in inside and (reply := _reply(call))
        ),
        tools=text.tools or first.conversation.tools,
        parameters=text.parameters,
        retrievals=tuple(each for span in tree.spans for each in span.conversation.retrievals),
    )
    return Thread(first, last, conversation)


def _prompt(call: Fragment) -> tuple[Message, ...]:
    return call.conversation.messages[: call.conversation.history_length]


def _reply(call: Fragment) -> Message | None:
    index = call.conversation.answer_index
    return None if index is None else call.conversation.messages[index]


def _signature(reply: Message) -> object:
    """What stays the same when a reply is sent back as history, where its arguments may be respelled."""
    return tuple((call.id, call.function.name) for call in reply.tool_calls) or (reply.content or "").strip()


def _predecessors(calls: Sequence[Fragment]) -> dict[int, int]:
    """For each call that continues a thread, the call whose reply it was last given."""
    given_by: dict[object, int] = {}
    earlier = {}
    for index, call in enumerate(calls):
        said = next((message for message in reversed(_prompt(call)) if message.role == "assistant"), None)
        if said and (signature := _signature(said)) in given_by:
            earlier[index] = given_by[signature]
        if reply := _reply(call):
            given_by[_signature(reply)] = index
    return earlier


def _last_call(tree: Tree) -> int:
    """The call whose reply the application returned, if it says so, or else the last one outside any tool."""
    returned = {said.content for span in tree.of_kind("span") if (said := _reply(span))}

    def rank(index: int) -> tuple[bool, bool, bool, int]:
        call = tree.calls[index]
        reply = _reply(call)
        outside_tools = all(span.kind != "tool_call" for span in tree.ancestors(call))
        is_returned = bool(reply and reply.content and reply.content in returned)
        return outside_tools, is_returned, bool(call.conversation.messages or call.error), index

    return max(range(len(tree.calls)), key=rank) if len(tree.calls) > 1 else 0


def _history_length(first: Fragment, last: Fragment) -> int:
    given, messages = first.conversation.history_length, last.conversation.messages
    if first is last or (opening := _reply(first)) is None:
        return last.conversation.history_length
    # An agent may trim or add to its history between calls, so the first reply may have moved.
    places = [
        index
        for index, message in enumerate(messages)
        if message.role == "assistant" and _signature(message) == _signature(opening)
    ]
    return min(places, key=lambda index: abs(index - given), default=last.conversation.history_length)


def _closing_results(last: Fragment, tools: Sequence[Fragment]) -> list[Message]:
    """The results of tools that ran after the last call, which no prompt repeats."""
    reply = _reply(last)
    if reply is None or last.conversation.messages[-1] is not reply:
        return []
    results: defaultdict[str, deque[Message]] = defaultdict(deque)
    for span in tools:
        if start(span) >= start(last):
            for result in span.conversation.messages[1:2]:
                results[result.tool_call_id or tool_name(span)].append(result)
    return [
        waiting.popleft().model_copy(update={"tool_call_id": call.id})
        for call in reply.tool_calls
        if (waiting := results[call.id] or results[call.function.name])
    ]
