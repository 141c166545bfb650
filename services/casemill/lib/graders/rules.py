"""The graders for checks that people write. Each says whether the output did the thing."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from casemill.lib.bodies.tool_errors import is_failure
from casemill.lib.graders.calls import among, arguments_of, contains, is_handoff, is_write, recorded_results
from casemill.lib.text.refusal import is_refusal
from casemill.lib.text.words import fold
from casemill_contracts.chat import Conversation, FunctionCall
from casemill_contracts.checks import Check, Ending, Expectation, ToolCallCheck, ToolCountCheck
from casemill_contracts.outputs import Output
from casemill_contracts.patterns import compiled

REGEX_SECONDS = 1

_SAYS_HANDOFF = re.compile(
    r"\b(I['’]?m|I am|I['’]ve|I have|I['’]ll|I will|let me) (now )?(transfer|connect|hand)\w* you (over )?"
    r"(to|with) (a|an|one of our|our) (human|live|person|colleague|specialist|support)"
    r"|(已|正在|马上|这就)(为|帮)[您你]转接?(到|至)?人工",
    re.IGNORECASE,
)


class Undecidable(Exception):
    """The check itself is broken. The message says how."""


def called(output: Output, check: ToolCallCheck) -> bool:
    return any(matches(call, check) for call in output.calls)


def matches(call: FunctionCall, check: ToolCallCheck | ToolCountCheck) -> bool:
    return call.name == check.name and contains(arguments_of(call) or {}, check.arguments)


def is_wanted(call: FunctionCall, expectation: Expectation) -> bool:
    """Production's failure is often that it never made the right call, which so has no recording."""
    return (is_handoff(call.name) and "handoff" in expectation.outcomes) or any(
        isinstance(check, ToolCallCheck) and matches(call, check) for check in expectation.required
    )


def repeats_a_write(call: FunctionCall, output: Output) -> bool:
    """Whether a call that got no result is a write that had succeeded already."""
    results = recorded_results(Conversation(messages=output.messages))
    done = (each for _, each, text in results if text is not None and not is_failure(text))
    return is_write(call.name) and not is_handoff(call.name) and among(call, done)


def is_expected(call: FunctionCall, expectation: Expectation, production: Sequence[FunctionCall]) -> bool:
    """Whether production made this write, or the case requires it."""
    # An order names no arguments, so it vouches for no others than those that production used.
    is_new = all(call.name != each.name for each in production)
    return (
        among(call, production)
        or is_wanted(call, expectation)
        or any(
            (check.type == "tool_count" and check.min and matches(call, check))
            or (check.type == "tool_order" and is_new and call.name in check.names)
            for check in expectation.required
        )
    )


def asked(expectation: Expectation, ending: Ending) -> list[tuple[Check, bool]]:
    """The checks that apply, each with whether it is required. A listed handoff or refusal excuses those."""
    excused = ending != "answer" and ending in expectation.outcomes
    required = [(check, True) for check in expectation.required if not excused]
    return required + [(check, False) for check in expectation.forbidden]


def said(output: Output, phrase: str) -> bool:
    # A figure must not be found inside a longer one: "5 days" is not in "15 days".
    wanted = _folded(phrase)
    before = r"(?<!\d)(?<!\d[.,])" * wanted[:1].isdigit()
    after = r"(?!\d|[.,]\d*[1-9])" * wanted[-1:].isdigit()
    return any(re.search(before + re.escape(wanted) + after, _folded(text)) for text in output.texts)


def first_match(texts: Sequence[str], pattern: str) -> str | None:
    """What the pattern first matches in any of the texts."""
    try:
        search, deadline = compiled(pattern).search, time.thread_time() + REGEX_SECONDS
        for text in texts:
            if found := search(text, timeout=max(deadline - time.thread_time(), 0.001), concurrent=True):
                return str(found[0])
    except ValueError as error:
        raise Undecidable(str(error)) from None
    except (TimeoutError, MemoryError):
        raise Undecidable(f"the pattern took more than {REGEX_SECONDS} s, or too much memory") from None
    return None


def _folded(text: str) -> str:
    return " ".join(fold(text).replace("’", "'").split())


def satisfies(text: str, schema: Mapping[str, Any]) -> bool:
    """Whether a text is JSON that meets a schema. A reference to another document is never fetched."""
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    kind = validators.validator_for(schema, default=Draft202012Validator)
    try:
        kind.check_schema(dict(schema))
        return bool(kind(schema, registry=Registry()).is_valid(json.loads(text)))
    except (SchemaError, Unresolvable) as error:
        raise Undecidable("the schema is not valid, or refers to another document") from error
    except (ValueError, RecursionError):
        return False


def ending_of(output: Output, recording: Conversation) -> Ending:
    """Where there are tools, saying that a person will take over is no handoff: calling one is."""
    has_tools = recording.tools or any(message.tool_calls for message in recording.messages)
    if any(is_handoff(call.name) for call in output.calls):
        return "handoff"
    if not has_tools and _SAYS_HANDOFF.search(output.answer):
        return "handoff"
    return "refusal" if is_refusal(output.answer) else "answer"
