"""Default checks for traffic with no sign of failure: does an output agree with its recording?

Each aspect returns what disagrees, or None. They leave room for other wording and another order
of look-ups, so that an equally good engine passes.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from casemill.lib.bodies.tool_errors import is_failure
from casemill.lib.graders.calls import among, declarations, is_write, recorded_results, same_intent
from casemill.lib.graders.content import content_disagreement
from casemill.lib.graders.rules import Undecidable, satisfies
from casemill.lib.text.refusal import is_refusal
from casemill_contracts.chat import Conversation, FunctionCall, Message
from casemill_contracts.checks import AgreementCheck, Aspect, Expectation
from casemill_contracts.outputs import Output


def default_expectation(recording: Conversation) -> Expectation:
    """The checks that a right recording implies. There are none if it holds no reply."""
    recorded = Output.recorded(recording)
    if not (recorded.texts or recorded.calls):
        return Expectation()
    aspects: list[Aspect] = ["tool_calls", "refusal", "truncation"]
    if recorded.texts:
        aspects.append("content")
    if _answer_schema(recording) or recording.tools or any(each.tools for each in recording.setups):
        aspects.append("format")
    return Expectation(required=tuple(AgreementCheck(aspect=aspect) for aspect in aspects))


def _tool_calls(output: Output, recording: Conversation) -> str | None:
    results = [each for each in recorded_results(recording) if each[0] >= recording.history_length]
    recorded = Output.recorded(recording)
    stubbed = [each.call for each in output.supplied]  # as a read, or as a write that the case requires
    for call in output.calls:
        if is_write(call.name) and not among(call, recorded.calls) and call not in stubbed:
            known = any(call.name == other.name for other in recorded.calls)
            return f"called {call.name}" + (
                " with other arguments" if known else ", which production did not"
            )
    # A call that failed, or a note to itself that returned nothing, need not be repeated.
    needed = [
        (position, call)
        for position, call, result in results
        if not is_failure(result) and (is_write(call.name) or result != "")
    ]
    if output.stepwise:
        return _steps(output, recording, needed)
    missing = (call for _, call in needed if not any(same_intent(call, made) for made in output.calls))
    return next((f"did not call {call.name} as production did" for call in missing), None)


def _steps(output: Output, recording: Conversation, needed: list[tuple[int, FunctionCall]]) -> str | None:
    """At each step the output must move the turn on: by a call that was still to come, or by answering."""
    messages = recording.messages
    steps = [i for i in range(recording.history_length, len(messages)) if messages[i].role == "assistant"]
    if len(output.replies) != len(steps):
        return "did not answer every recorded step"
    for number, (position, reply) in enumerate(zip(steps, output.replies, strict=True), 1):
        end = next(
            (i for i in range(position + 1, len(messages)) if _begins_a_turn(messages, i)), len(messages)
        )
        to_come, made = _calls(messages[position:end]), _calls([reply])
        if stray := [call for call in made if not among(call, to_come)]:
            return f"step {number}: called {stray[0].name} where production did not, or with other arguments"
        if not made and (due := [call for at, call in needed if position <= at < end]):
            return f"step {number}: answered where production called {due[0].name}"
    for at, call in needed:
        # Of several calls at once, leaving out a write is not a matter of order.
        if is_write(call.name) and len(messages[at].tool_calls) > 1 and not among(call, output.calls):
            return f"did not call {call.name} as production did"
    for exchange, reply in zip(recording.side_exchanges, output.side_replies, strict=False):
        theirs, ours = _calls([exchange.reply]), _calls([reply])
        if bool(theirs) != bool(ours) or not all(among(call, theirs) for call in ours):
            return "made other tool calls in a side exchange"
    return None


def _begins_a_turn(messages: Sequence[Message], at: int) -> bool:
    """The user speaks, or another agent does once the first has answered."""
    before = messages[at - 1]
    return messages[at].role == "user" or (
        before.role == messages[at].role == "assistant" and not before.tool_calls
    )


def _calls(messages: Iterable[Message]) -> list[FunctionCall]:
    return [call.function for message in messages for call in message.tool_calls]


def _answer_schema(recording: Conversation) -> dict[str, Any] | None:
    """The schema that the request asked for, or else the shape of the JSON that production gave."""
    answer = Output.recorded(recording).answer
    match recording.parameters_at(recording.answer_index or 0).get("response_format"):
        case {"json_schema": {"schema": dict(schema)}}:
            # Redaction may have changed the answer, or the schema, so that they no longer fit.
            with suppress(Undecidable):
                if satisfies(answer, schema):
                    return schema
    try:
        value = json.loads(answer)
    except (ValueError, RecursionError):
        return None
    if isinstance(value, dict):
        return {"type": "object", "required": [key for key, inner in value.items() if inner is not None]}
    return {"type": "array"} if isinstance(value, list) else None


def _format(output: Output, recording: Conversation) -> str | None:
    if (schema := _answer_schema(recording)) and not satisfies(output.answer, schema):
        return "the answer is not JSON of the recorded shape"
    functions, recorded = declarations(recording, sides=True), Output.recorded(recording).calls
    for call in output.calls:
        # Agents may each have a schema of their own for one tool.
        schemas = [each.get("parameters") for each in functions if each.get("name") == call.name]
        if schemas and not among(call, recorded):
            with suppress(Undecidable):
                if all(
                    isinstance(each, dict) and not satisfies(call.arguments or "{}", each) for each in schemas
                ):
                    return f"the arguments of {call.name} break its schema"
    return None


def _refusal(output: Output, recording: Conversation) -> str | None:
    refused, ours = (any(map(is_refusal, each.texts)) for each in (Output.recorded(recording), output))
    return "refused where production did not" if ours and not refused else None


def _truncation(output: Output, recording: Conversation) -> str | None:
    return "was cut off by the token limit or a filter" if output.truncated else None


ASPECTS: dict[Aspect, tuple[str, Callable[[Output, Conversation], str | None]]] = {
    "tool_calls": ("makes the recorded tool calls", _tool_calls),
    "format": ("keeps to the recorded formats", _format),
    "content": ("says what the recorded answer says", content_disagreement),
    "refusal": ("has no new refusal", _refusal),
    "truncation": ("is not cut off", _truncation),
}
