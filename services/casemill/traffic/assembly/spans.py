"""A trace's fragments as a tree, with each model call in it exactly once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import Any

from casemill_contracts.chat import Conversation
from casemill_contracts.raw import Fragment

_UNDATED = datetime.max.replace(tzinfo=UTC) - timedelta(days=1)
_MAX_ANCESTORS = 64
"""Also ends the walk if parents form a circle."""


def start(fragment: Fragment) -> datetime:
    return fragment.started_at or _UNDATED


def end(fragment: Fragment) -> datetime:
    return (
        start(fragment) + timedelta(milliseconds=fragment.latency_ms or 0)
        if fragment.started_at
        else _UNDATED
    )


class Tree:
    def __init__(self, fragments: Iterable[Fragment]) -> None:
        """The fragments come in an order that does not depend on their arrival."""
        by_span: defaultdict[str, list[Fragment]] = defaultdict(list)
        for fragment in fragments:
            by_span[fragment.span_id].append(fragment)
        self.spans = sorted((span for parts in by_span.values() for span in _spans(parts)), key=start)
        self._by_id = {span.span_id: span for span in self.spans if span.span_id}
        self.calls = [
            self._with_prompt(call) for call in _distinct(self._innermost(self.of_kind("model_call")))
        ]
        self.tools = self._innermost(self.of_kind("tool_call"))

    def of_kind(self, kind: str) -> list[Fragment]:
        return [span for span in self.spans if span.kind == kind]

    def ancestors(self, span: Fragment) -> Iterator[Fragment]:
        for _ in range(_MAX_ANCESTORS):
            if (parent := self._by_id.get(span.parent_span_id)) is None:
                return
            yield (span := parent)

    def _with_prompt(self, call: Fragment) -> Fragment:
        """Some libraries leave a failed call's prompt only on its agent's span."""
        if call.error and not call.conversation.messages:
            for span in self.ancestors(call):
                if span.conversation.history_length:
                    text = _filled(span.conversation, call.conversation, span.conversation)
                    return call.model_copy(update={"conversation": text})
        return call

    def _innermost(self, spans: list[Fragment]) -> list[Fragment]:
        """Where two libraries traced one call, the outer span only fills the inner one's gaps."""
        if len(spans) < 2:
            return spans
        outer = [[each for each in self.ancestors(span) if _wraps(each, span)] for span in spans]
        children = Counter(each.span_id for wrappers in outer for each in wrappers[:1])
        inner = [
            _merged([span, *takewhile(lambda each: children[each.span_id] == 1, wrappers)])
            for span, wrappers in zip(spans, outer, strict=True)
            if span.span_id not in children
        ]
        return inner or spans[:1]


def _wraps(outer: Fragment, inner: Fragment) -> bool:
    return outer.kind == inner.kind and (inner.kind == "model_call" or tool_name(outer) == tool_name(inner))


def tool_name(span: Fragment) -> str:
    return next((call.function.name for m in span.conversation.messages for call in m.tool_calls), "")


def _spans(parts: list[Fragment]) -> list[Fragment]:
    """A span and the log records that point at it. Events of several calls may all point at their parent."""
    if len(parts) == 1:
        return [] if parts[0].kind == "message" else parts
    timed_first = sorted(
        (part for part in parts if part.kind != "message"), key=lambda p: p.latency_ms is None
    )
    calls: defaultdict[str | None, list[Fragment]] = defaultdict(list)
    for part in timed_first:
        if part.kind == "model_call":
            calls[part.response_id].append(part)
    if len(calls.keys() - {None}) > 1:
        groups = list(calls.values())
    else:
        groups = [[part for part in timed_first if part.kind == "model_call"]] if calls else []
    spans = [_merged(group) for group in groups]
    if len(spans) == 1 and (logged := [part for part in parts if part.kind == "message"]):
        spans = [_with_logged_messages(spans[0], logged)]
    return spans + [part for part in timed_first if part.kind != "model_call"][:1]


def _with_logged_messages(call: Fragment, logged: list[Fragment]) -> Fragment:
    if call.conversation.messages:
        return call
    logged.sort(key=lambda part: part.position)
    prompt = [m for part in logged if part.conversation.history_length for m in part.conversation.messages]
    reply = [m for part in logged if not part.conversation.history_length for m in part.conversation.messages]
    text = {"messages": (*prompt, *reply[:1]), "history_length": len(prompt)}
    finish_reason = next(filter(None, (part.finish_reason for part in (call, *logged))), None)
    conversation = call.conversation.model_copy(update=text)
    return call.model_copy(update={"conversation": conversation, "finish_reason": finish_reason})


def _distinct(calls: list[Fragment]) -> list[Fragment]:
    """Two libraries may also trace one call side by side: at the same time, and with the same response."""
    kept: list[Fragment] = []
    for call in calls:
        if (
            kept
            and call.response_id
            and call.response_id == kept[-1].response_id
            and start(call) < end(kept[-1])
        ):
            kept[-1] = _merged([kept[-1], call])
        else:
            kept.append(call)
    return kept


def _merged(parts: Sequence[Fragment]) -> Fragment:
    """The first, with what it lacks taken from the others."""
    whole, *others = parts
    for other in others:
        gaps: dict[str, Any] = {name: value for name, value in other if getattr(whole, name) is None}
        fuller = max(whole, other, key=lambda part: len(part.conversation.messages))
        gaps["missing"] = fuller.missing
        gaps["conversation"] = _filled(fuller.conversation, whole.conversation, other.conversation)
        gaps["attributes"] = other.attributes | whole.attributes
        whole = whole.model_copy(update=gaps)
    return whole


def _filled(text: Conversation, one: Conversation, other: Conversation) -> Conversation:
    names = ("tools", "parameters", "error_message")
    return text.model_copy(update={name: getattr(one, name) or getattr(other, name) for name in names})
