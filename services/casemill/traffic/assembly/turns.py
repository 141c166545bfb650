"""Which model call continues which, and what became of the tool calls in each reply."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from casemill.traffic.assembly.fragments import (
    call_in,
    prompt_of,
    reply_of,
    result_in,
    said,
    start,
    tool_name,
)
from casemill.traffic.assembly.spans import Tree
from casemill_contracts.chat import Message, ToolCall
from casemill_contracts.raw import Fragment

_HANDS_OVER = re.compile("transfer|hand_?off", re.IGNORECASE)
_NOT_A_WORD = re.compile(r"[\W_]")
_SHORTEST_QUOTE = 20
"""A router's one word turns up in the next prompt by chance."""


@dataclass(eq=False)
class Turn:
    """A model call in its place."""

    call: Fragment
    reply: Message | None
    scope: str = ""
    """The id of the tool's span within which it ran, if any."""
    previous: "Turn | None" = field(default=None, repr=False)
    resent: Message | None = None
    """The previous reply as this call was given it."""
    added: tuple[Message, ...] = ()
    """What it was given after the previous reply."""
    results: list[Message | None] = field(default_factory=list)
    """For each tool call of the reply. So is the next list."""
    spans: list[Fragment | None] = field(default_factory=list)


def turns_of(tree: Tree) -> list[Turn]:
    turns = [
        Turn(call, reply_of(call), tool.span_id if (tool := tree.nearest(call, "tool_call")) else "")
        for call in tree.calls
    ]
    _match_spans(turns, tree.tools)
    _link(turns)
    following = {turn.previous: turn for turn in turns}
    for turn in turns:
        turn.results = results_for(turn.reply, following[turn].added if turn in following else ())
    return turns


def results_for(reply: Message | None, after: Sequence[Message]) -> list[Message | None]:
    """By id where that tells, and else in order."""
    left = [message for message in after if message.role == "tool"]
    calls = reply.tool_calls if reply else ()
    by_id = {message.tool_call_id: message for message in reversed(left)}
    found = [by_id.pop(call.id, None) for call in calls]
    taken = set(map(id, found))
    rest = (message for message in left if id(message) not in taken)
    return [each or next(rest, None) for each in found]


def _match_spans(turns: Sequence[Turn], tools: Sequence[Fragment]) -> None:
    """Ids come first, since parallel calls of one tool can finish in any order."""
    waiting: defaultdict[tuple[str, str], deque[Fragment]] = defaultdict(deque)
    for span in tools:
        if call := call_in(span):
            for detail in {call.id, _arguments(call), ""}:
                waiting[_plain(tool_name(span)), detail].append(span)
    taken: set[int] = set()

    def take(turn: Turn, name: str, detail: str) -> Fragment | None:
        queue = waiting.get((_plain(name), detail))
        while queue:
            if id(span := queue.popleft()) not in taken and start(span) >= start(turn.call):
                taken.add(id(span))
                return span
        return None

    for turn in turns:
        calls = turn.reply.tool_calls if turn.reply else ()
        turn.spans = [take(turn, each.function.name, each.id) if each.id else None for each in calls]
    for detail_of in (_arguments, lambda _: ""):
        for turn in turns:
            for index, call in enumerate(turn.reply.tool_calls if turn.reply else ()):
                turn.spans[index] = turn.spans[index] or take(turn, call.function.name, detail_of(call))


def _plain(name: str) -> str:
    """A span may have a tool's title, from which the framework made the name that the model knows."""
    return _NOT_A_WORD.sub("", name.lower())


def _arguments(call: ToolCall) -> str:
    return "".join(call.function.arguments.split())


def _link(turns: Sequence[Turn]) -> None:
    by_reply: dict[object, Turn] = {}
    latest: dict[tuple[str, str | None], Turn] = {}
    for turn in turns:
        prompt = prompt_of(turn.call)
        at = next((at for at in reversed(range(len(prompt))) if prompt[at].role == "assistant"), None)
        found = (
            by_reply.get((turn.scope, key))
            for key in (_keys(prompt[at], sent_back=True) if at is not None else ())
        )
        previous, latest_own = next(filter(None, found), None), latest.get((turn.scope, turn.call.agent))
        if at is not None and previous and (previous is latest_own or not _extends(prompt, latest_own, at)):
            turn.previous, turn.resent, turn.added = previous, prompt[at], prompt[at + 1 :]
        elif latest_own and _extends(prompt, latest_own, at):
            turn.previous = latest_own
            turn.added = prompt[max(len(prompt_of(latest_own.call)), (at or 0) + 1) :]
        if turn.reply:
            by_reply |= {(turn.scope, key): turn for key in _keys(turn.reply, sent_back=False)}
            latest[turn.scope, turn.call.agent] = turn
    continued = {turn.previous for turn in turns}
    before: dict[str, Turn] = {}
    for turn in turns:
        if (
            not turn.previous
            and (last := before.get(turn.scope))
            and last not in continued
            and _hands_over(last, turn)
        ):
            turn.previous = last
        if turn.reply:
            before[turn.scope] = turn


def _keys(reply: Message, *, sent_back: bool) -> list[object]:
    """By which a reply is known again. Some libraries record its calls' ids on one side only."""
    if not reply.tool_calls:
        return [(reply.content or "").strip()]
    names, ids = zip(*((call.function.name, call.id) for call in reply.tool_calls), strict=True)
    if any(ids):
        return [(names, ids), (names, "without ids" if sent_back else "any")]
    return [(names, "any")] if sent_back else [(names, "any"), (names, "without ids")]


def _extends(prompt: Sequence[Message], previous: Turn | None, last_reply: int | None) -> bool:
    """An agent that works in plain text rewrites its replies or leaves them out, but only adds to its prompt."""
    if not (previous and previous.reply and 0 < len(earlier := prompt_of(previous.call)) < len(prompt)):
        return False
    went_on = bool(previous.reply.tool_calls) or (last_reply or 0) >= len(earlier)
    return went_on and all(said(a) == said(b) for a, b in zip(earlier, prompt, strict=False))


def _hands_over(turn: Turn, following: Turn) -> bool:
    """The next agent may be given the reply in other words, or quoted within a message."""
    reply, prompt = turn.reply, prompt_of(following.call)
    if not (reply and prompt) or turn.call.agent == following.call.agent:
        return False
    if reply.tool_calls:
        return any(_HANDS_OVER.search(call.function.name) for call in reply.tool_calls)
    text = (reply.content or "").strip()
    return len(text) >= _SHORTEST_QUOTE and any(text in (message.content or "") for message in prompt)


def span_results(turn: Turn) -> list[Message]:
    """The results that no later prompt repeats, from the tools' own spans."""
    calls = turn.reply.tool_calls if turn.reply else ()
    return [
        result.model_copy(update={"tool_call_id": call.id})
        for call, span in zip(calls, turn.spans, strict=True)
        if span and (result := result_in(span))
    ]
