"""One step's own input and output, in the shape of a conversation."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from casemill.traffic.assembly.fragments import by_id, call_in, result_in, without_imported_copies
from casemill.traffic.assembly.spans import Tree
from casemill.traffic.assembly.steps import call_step_id, tool_step_id
from casemill.traffic.assembly.turns import results_for, turns_of
from casemill.traffic.redaction.public import Stored
from casemill_contracts.api.assembly import StepFacts
from casemill_contracts.chat import Conversation, Message, ToolCall
from casemill_contracts.raw import Fragment

_Texts = Iterator[tuple[str, str, Conversation]]
"""Each with its step's kind and id."""


def from_spans(stored: Sequence[Stored], step: StepFacts) -> Conversation | None:
    """After the fast pass. None once the spans' text has expired, and for a request that came as one record."""
    fragments = by_id(stored := without_imported_copies(stored))
    if len(fragments) < max(2, len(stored)):
        return None
    return next(
        (text for *which, text in _of_tree(Tree(fragments)) if which == [step.kind, step.step_id]), None
    )


def _of_tree(tree: Tree) -> _Texts:
    for number, turn in enumerate(turns_of(tree)):
        call_id = call_step_id(turn, number)
        yield "model_call", call_id, turn.call.conversation
        calls = turn.reply.tool_calls if turn.reply else ()
        for nth, (call, span, result) in enumerate(zip(calls, turn.spans, turn.results, strict=True), 1):
            yield "tool_call", tool_step_id(call_id, nth, span), _of_tool(call, result, span)
    for span in tree.tools:
        yield "tool_call", span.span_id, _of_tool(call_in(span), None, span)
    for span in tree.spans if tree.calls else ():
        if span.kind in ("agent", "retrieval", "span"):
            yield span.kind.replace("span", "agent"), span.span_id, span.conversation


def _of_tool(call: ToolCall | None, result: Message | None, span: Fragment | None = None) -> Conversation:
    """The result is the one that the model was given, where that is known."""
    asked = Message(role="assistant", tool_calls=(call,)) if call else None
    messages = tuple(filter(None, (asked, result or (span and result_in(span)))))
    own = span.conversation if span else Conversation()
    return own.model_copy(update={"messages": messages, "history_length": len(messages)})


def from_conversation(text: Conversation, steps: Sequence[StepFacts], position: int) -> Conversation | None:
    """What a request's conversation still tells of a step. None where it could be about another one."""
    step = steps[position]
    if step.kind == "retrieval":
        own = [at for at, each in enumerate(steps) if each.kind == "retrieval"]
        known = len(own) == len(text.retrievals)
        return Conversation(retrievals=(text.retrievals[own.index(position)],)) if known else None
    if step.kind == "agent":
        return None
    is_only_call = step.kind == "model_call" and sum(each.kind == "model_call" for each in steps) == 1
    if is_only_call and text.answer_index is None:  # it failed
        return text.model_copy(update={"retrievals": (), "attributes": {}})
    return next((own for at, own in _matched(text, steps) if at == position), None)


def _matched(text: Conversation, steps: Sequence[StepFacts]) -> Iterator[tuple[int, Conversation]]:
    """Each call is the main thread's next reply or the next side exchange. Its agent and tools say which."""
    messages, sides = text.messages, list(text.side_exchanges)
    replies = [at for at in range(text.history_length, len(messages)) if messages[at].role == "assistant"]
    for position, step in enumerate(steps):
        if step.kind != "model_call" or (step.error and not step.output_tokens and len(steps) > 1):
            continue
        tools = [each.name for each in takewhile(lambda s: s.kind == "tool_call", steps[position + 1 :])]
        main = replies and _fits(step, tools, text.setup_at(replies[0]).agent, messages[replies[0]])
        side = sides and _fits(step, tools, sides[0].agent, sides[0].reply)
        if bool(main) == bool(side):
            return
        if main:
            at = replies.pop(0)
            prompt, reply, after = (
                text.prompt_at(at),
                messages[at],
                messages[at + 1 : next(iter(replies), None)],
            )
            given = {"tools": text.tools_at(at), "parameters": text.parameters_at(at)}
        else:
            exchange = sides.pop(0)
            prompt, reply = exchange.prompt, exchange.reply
            goes_on = sides and sides[0].agent == exchange.agent and sides[0].prompt[: len(prompt)] == prompt
            after = sides[0].prompt[len(prompt) :] if goes_on else ()
            given = {"tools": exchange.tools, "parameters": exchange.parameters}
        yield position, Conversation(messages=(*prompt, reply), history_length=len(prompt), **given)
        for nth, (call, result) in enumerate(
            zip(reply.tool_calls, results_for(reply, after), strict=True), 1
        ):
            yield position + nth, _of_tool(call, result)


def _fits(step: StepFacts, tools: Sequence[str], agent: str, reply: Message) -> bool:
    called = [call.function.name for call in reply.tool_calls]
    return agent in ("", step.agent) and called == tools[: len(called)]
