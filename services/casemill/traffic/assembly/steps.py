"""A request's steps: its agents, model calls, tool calls and retrievals, each with its text-free facts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

from casemill.lib.bodies.tool_errors import is_failure
from casemill.lib.bodies.usage import COUNTS
from casemill.lib.prices import Prices
from casemill.traffic.assembly.definitions import USAGE
from casemill.traffic.assembly.fragments import result_in, start, tool_name
from casemill.traffic.assembly.spans import Tree
from casemill.traffic.assembly.tools import is_well_formed, schemas_in
from casemill.traffic.assembly.turns import Turn, results_for
from casemill_contracts.chat import Message
from casemill_contracts.raw import Fragment

Fields = dict[str, Any]
"""Those of `StepFacts`. They are made a row only once they are complete."""

_OF_A_CALL = ("first_token_ms", *COUNTS)


def steps_of_record(record: Fragment, prices: Prices) -> list[Fields]:
    """For a fragment that is a whole request. Of several calls it gives only the sums, which an agent's step holds."""
    text, whole = record.conversation, _timed(record, "model_call") | _of_call(record, prices)
    replies = [
        at for at in range(text.history_length, len(text.messages)) if text.messages[at].role == "assistant"
    ]
    whole["step_id"] = root = record.span_id or "1"
    steps, several = [whole], len(replies) > 1
    if several:
        whole["kind"] = "agent"
    schemas = schemas_in(text.tools)
    for number, (at, until) in enumerate(zip(replies, [*replies[1:], None], strict=False), 1):
        reply, common = text.messages[at], {"parent_id": root if several else "", "agent": whole["agent"]}
        if several:
            steps.append(
                {"kind": "model_call", "step_id": f"{root}.{number}", "model": whole["model"], **common}
            )
        if reply.tool_calls:
            turn = Turn(record, reply, results=results_for(reply, text.messages[at + 1 : until]))
            turn.spans = [None] * len(reply.tool_calls)
            steps += (step | common for step in _tool_steps(turn, steps[-1]["step_id"], schemas))
    steps += ({"kind": "retrieval", "step_id": f"{root}.r{n}"} for n in range(1, len(text.retrievals) + 1))
    return steps


def steps_of_tree(tree: Tree, turns: Sequence[Turn], prices: Prices) -> list[Fields]:
    """In order of time, except that a call's tools follow it."""
    groups: list[tuple[Fragment, list[Fields]]] = []
    spans: dict[int, Fragment] = {}
    for number, turn in enumerate(turns):
        step = _timed(turn.call, "model_call") | _of_call(turn.call, prices)
        step["step_id"] = call_step_id(turn, number)
        tools = list(_tool_steps(turn, step["step_id"], schemas_in(turn.call.conversation.tools)))
        groups.append((turn.call, [step, *tools]))
        spans |= {
            id(each): span or turn.call
            for each, span in zip([step, *tools], [None, *turn.spans], strict=True)
        }
    asked_for = {id(span) for turn in turns for span in turn.spans}
    others = [span for span in tree.tools if id(span) not in asked_for]
    others += (span for span in tree.spans if span.kind in ("agent", "retrieval") or _is_root(span))
    for span in others:
        step = (
            _tool_step(span, None)
            if span.kind == "tool_call"
            else _timed(span, span.kind.replace("span", "agent"))
        )
        groups.append((span, [step]))
        spans[id(step)] = span
    groups.sort(key=lambda group: (start(group[0]), tree.depth(group[0])))
    steps = [step for _, group in groups for step in group]
    ids = {step["step_id"] for step in steps}
    for step in steps:
        span = spans[id(step)]
        step["parent_id"] = next((each.span_id for each in tree.ancestors(span) if each.span_id in ids), "")
        step["agent"] = step.get("agent") or tree.agent_of(span)
    _add_usage_of_parent(tree, turns[-1].call, steps, prices)
    return steps


def call_step_id(turn: Turn, number: int) -> str:
    """A log record, which has no length, has its parent's id."""
    return turn.call.span_id + f".{number}" * (turn.call.latency_ms is None)


def tool_step_id(call_id: str, number: int, span: Fragment | None) -> str:
    return span.span_id if span else f"{call_id}.t{number}"


def _is_root(span: Fragment) -> bool:
    """The application's own span counts as an agent."""
    return span.kind == "span" and not span.parent_span_id and span.latency_ms is not None


def _timed(span: Fragment, kind: str) -> Fields:
    return {
        "kind": kind,
        "step_id": span.span_id,
        "name": (span.agent if kind == "agent" else None) or span.name or "",
        "agent": span.agent or "",
        "started_at": span.started_at,
        "duration_ms": span.latency_ms,
        "error": span.error,
    }


def _of_call(call: Fragment, prices: Prices) -> Fields:
    fields: Fields = {name: getattr(call, name) for name in _OF_A_CALL}
    return (
        fields | {"model": call.model or "", "finish_reason": call.finish_reason or ""} | _cost(call, prices)
    )


def _cost(call: Fragment, prices: Prices) -> Fields:
    if call.cost_usd is not None:
        return {"cost_usd": call.cost_usd, "cost_source": "sender"}
    models = (call.model, call.attributes.get("request_model"))
    cost = prices.cost(list(filter(None, models)), call.provider, vars(call), call.started_at)
    return {"cost_usd": cost.usd, "cost_source": cost.source} if cost else {}


def _tool_steps(turn: Turn, call_id: str, schemas: Mapping[str, Any]) -> Iterator[Fields]:
    """A tool call may show in the messages, in a span of its own or in both, and counts once."""
    calls = turn.reply.tool_calls if turn.reply else ()
    # Without any text, the arguments were not recorded either.
    recorded = bool(calls) and any(message.content for message in turn.call.conversation.messages)
    for number, (call, span, result) in enumerate(zip(calls, turn.spans, turn.results, strict=True), 1):
        name = call.function.name
        schema = schemas.get(name) or (schemas_in(span.conversation.tools).get(name) if span else None)
        own = {"name": name, "malformed": recorded and not is_well_formed(call, schema)}
        yield _tool_step(span, result) | own | {"step_id": tool_step_id(call_id, number, span)}


def _tool_step(span: Fragment | None, result: Message | None) -> Fields:
    failed = any(is_failure(each.content) for each in (result, span and result_in(span)) if each)
    step: Fields = _timed(span, "tool_call") | {"name": tool_name(span)} if span else {"kind": "tool_call"}
    return step | {"error": step.get("error") or ("error" if failed else None)}


def _add_usage_of_parent(tree: Tree, last: Fragment, steps: list[Fields], prices: Prices) -> None:
    """A parent's figure repeats its calls', so it counts only where they gave none."""
    if any(call.input_tokens is not None or call.output_tokens is not None for call in tree.calls):
        return
    around = [*tree.of_kind("trace"), *reversed(list(tree.ancestors(last)))]
    if parent := next((span for span in around if span.input_tokens or span.output_tokens), None):
        model = last.model if len({call.model for call in tree.calls}) == 1 else None
        usage = {name: getattr(parent, name) for name in (*COUNTS, "cost_usd")}
        whole = _of_call(last.model_copy(update=usage | {"model": model, "attributes": {}}), prices)
        kind = "model_call" if len(tree.calls) == 1 else "agent"
        if not (holder := next((step for step in steps if step["kind"] == kind), None)):
            steps.insert(0, holder := _timed(parent, "agent"))
        if any(call.cost_usd is not None for call in tree.calls):
            whole = {name: value for name, value in whole.items() if not name.startswith("cost")}
        holder |= whole


def shares(steps: Sequence[Fields], model: str) -> Fields:
    """A request's other models, and its usage by model and agent, which spares a comparison its steps."""

    def usage(field: str, names: Iterable[str]) -> tuple[tuple[float | None, ...], ...]:
        owned: dict[str, list[Fields]] = defaultdict(list)
        for step in steps:
            owned[step.get(field) or ""].append(step)
        return tuple(itemgetter(*USAGE)(sums(owned[name])) for name in names)

    others = tuple(sorted({step.get("model") or "" for step in steps} - {"", model}))
    calls = _calls(steps)
    return {
        "other_models": others,
        "usage_by_model": usage("model", (model, *others)) if others else (),
        "usage_by_agent": usage("agent", _agents(calls)) if len(calls) > 1 else (),
    }


def _calls(steps: Sequence[Fields]) -> list[Fields]:
    return [step for step in steps if step["kind"] == "model_call"]


def _agents(calls: Sequence[Fields]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(step["agent"] for step in calls if step["agent"]))


def sums(steps: Sequence[Fields]) -> Fields:
    """A request's usage, tools and cost. It has a cost only if none of its calls' is unknown."""
    facts: Fields = {}
    for name in ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens", "cost_usd"):
        given = [value for step in steps if (value := step.get(name)) is not None]
        facts[name] = sum(given) if given else None
    calls = _calls(steps)
    unpriced = (step for step in calls if step.get("cost_usd") is None)
    as_a_whole = any(step["kind"] == "agent" and step.get("cost_usd") is not None for step in steps)
    if not as_a_whole and any(not step.get("error") or step.get("output_tokens") for step in unpriced):
        facts["cost_usd"] = None
    elif facts["cost_usd"]:
        facts["cost_usd"] = round(facts["cost_usd"], 12)
    tools = [step for step in steps if step["kind"] == "tool_call"]
    return facts | {
        "model_calls": len(calls),
        "agents": _agents(calls),
        "tools": tuple(step["name"] for step in tools),
        "failed_tools": tuple(step["name"] for step in tools if step["error"]),
        "malformed_tools": tuple(step["name"] for step in tools if step.get("malformed")),
    }
