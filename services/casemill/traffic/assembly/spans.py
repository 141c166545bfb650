"""A trace's fragments as a tree, with each model call and tool call in it exactly once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from casemill.traffic.assembly.fragments import end, prompt_of, start, tool_name, with_text
from casemill.traffic.assembly.layers import distinct, one_span, within
from casemill_contracts.raw import Fragment

_MAX_ANCESTORS = 64
_STEPS = ("model_call", "tool_call", "agent")
_INSTRUCTIONS = ("system", "developer")


class Tree:
    def __init__(self, fragments: Iterable[Fragment]) -> None:
        """The fragments come in an order that does not depend on their arrival."""
        by_span: defaultdict[str, list[Fragment]] = defaultdict(list)
        for fragment in fragments:
            by_span[fragment.span_id].append(fragment)
        self.spans = sorted((span for parts in by_span.values() for span in one_span(parts)), key=start)
        self._parents = _parents(self.spans)
        self.calls = _with_remote_history([self._in_context(call) for call in self._once("model_call")])
        self.tools = self._once("tool_call")

    def of_kind(self, kind: str) -> list[Fragment]:
        return [span for span in self.spans if span.kind == kind]

    def ancestors(self, span: Fragment) -> Iterator[Fragment]:
        for _ in range(_MAX_ANCESTORS):
            if (parent := self._parents.get(span.span_id)) is None:
                return
            yield (span := parent)

    def depth(self, span: Fragment) -> int:
        return sum(1 for _ in self.ancestors(span))

    def nearest(self, span: Fragment, *kinds: str) -> Fragment | None:
        return next((each for each in self.ancestors(span) if each.kind in kinds), None)

    def agent_of(self, span: Fragment) -> str:
        if span.agent:
            return span.agent
        # What a tool asks a model is no call of the agent that used the tool.
        around = (
            self.nearest(span, "agent", "tool_call")
            if span.kind != "retrieval"
            else self.nearest(span, "agent")
        )
        return (around.agent or "") if around and around.kind == "agent" else ""

    def _once(self, kind: str) -> list[Fragment]:
        """Libraries that trace the same call do so one inside the other, or side by side."""
        spans = self.of_kind(kind)
        if len(spans) < 2:
            return spans
        inner: defaultdict[int | None, list[Fragment]] = defaultdict(list)
        for span in sorted(spans, key=lambda each: -self.depth(each)):
            outer = self.nearest(span, *_STEPS)
            wraps = (
                outer and outer.kind == kind and (kind == "model_call" or tool_name(outer) == tool_name(span))
            )
            inner[id(outer) if wraps else None] += within(span, distinct(inner.pop(id(span), [])))
        return distinct(span for rest in inner.values() for span in rest)

    def _in_context(self, call: Fragment) -> Fragment:
        """Some libraries leave the tools, or a failed call's prompt, on the agent's span alone."""
        agent = self.nearest(call, "agent", "tool_call")
        if agent and agent.kind == "agent" and agent.conversation.tools and not call.conversation.tools:
            call = with_text(call, tools=agent.conversation.tools)
        prompts = (
            map(prompt_of, self.ancestors(call)) if call.error and not call.conversation.messages else ()
        )
        if prompt := next(filter(None, prompts), None):
            call = with_text(call, messages=prompt, history_length=len(prompt))
        return (
            call
            if call.agent or not (name := self.agent_of(call))
            else call.model_copy(update={"agent": name})
        )


def _parents(spans: Sequence[Fragment]) -> dict[str, Fragment]:
    """By the child's id. Spans that say nothing are not kept, so an orphan joins the step it ran within."""
    by_id = {span.span_id: span for span in spans if span.span_id}
    parents: dict[str, Fragment] = {}
    running: list[Fragment] = []
    for span in sorted(by_id.values(), key=lambda each: (start(each), -(each.latency_ms or 0))):
        running = [each for each in running[-_MAX_ANCESTORS:] if end(each) > start(span)]
        around = (
            each
            for each in reversed(running)
            if end(each) >= end(span) and each.parent_span_id != span.parent_span_id
        )
        parent = by_id.get(span.parent_span_id) or (next(around, None) if span.parent_span_id else None)
        if parent and not _descends(parent, span, parents):
            parents[span.span_id] = parent
        if span.kind in ("tool_call", "agent") or not span.parent_span_id:
            running.append(span)
    return parents


def _descends(span: Fragment | None, ancestor: Fragment, parents: dict[str, Fragment]) -> bool:
    """Parents can form a circle."""
    for _ in range(_MAX_ANCESTORS):
        if span is None or span is ancestor:
            break
        span = parents.get(span.span_id)
    return span is ancestor


def _with_remote_history(calls: list[Fragment]) -> list[Fragment]:
    """A call that continues a response of this same trace was given all of that one's messages too."""
    earlier: dict[str | None, Fragment] = {}
    for index, call in enumerate(calls):
        if call.missing == "remote_history" and (before := earlier.get(call.previous_response_id or "")):
            own, messages = call.conversation, before.conversation.messages
            system = tuple(each for each in own.messages[:1] if each.role in _INSTRUCTIONS)
            kept = messages[bool(system and messages[0].role in _INSTRUCTIONS) :]
            whole = (*system, *kept, *own.messages[len(system) :])
            call = with_text(call, messages=whole, history_length=own.history_length + len(kept))
            calls[index] = call = call.model_copy(update={"missing": before.missing})
        if call.conversation.messages:
            earlier[call.response_id] = call
    return calls
