"""Whether an output did what a rule names, and in words what it did."""

import json
from typing import NamedTuple, Protocol

from casemill.lib.graders import rules, sequence
from casemill.lib.graders.agreement import ASPECTS
from casemill.lib.graders.unfinished import NOT_EXERCISED, unseen
from casemill.lib.graders.wording import call_words, how_often, shortened, times, with_arguments
from casemill.lib.text.placeholders import with_examples
from casemill.lib.text.refusal import is_refusal
from casemill_contracts import checks
from casemill_contracts.chat import Conversation
from casemill_contracts.checks import Check
from casemill_contracts.outputs import Output


class Finding(NamedTuple):
    done: bool
    happened: str
    note: str = ""
    omitted: bool = False
    """It has not done it yet, and could have gone on to."""


class RunCode(Protocol):
    def __call__(
        self, check: checks.PythonCheck, output: Output, recording: Conversation
    ) -> tuple[bool, str]:
        """What the user's function returns, and its reason. Raises Undecidable if it returns neither."""


def finding(
    check: Check, required: bool, output: Output, recording: Conversation, run_code: RunCode | None
) -> Finding:
    """Raises Undecidable."""
    match check:
        case checks.ToolCallCheck():
            return _call(check, output)
        case checks.ToolOrderCheck():
            return _unless_cut_short(_order(check, required, output), output, recording)
        case checks.ToolCountCheck():
            return _unless_cut_short(_count(check, required, output, recording), output, recording)
        case checks.PhraseCheck():
            said = rules.said(output, check.text)
            return Finding(said, f"{'Said' if said else 'Did not say'} “{check.text}”", omitted=not said)
        case checks.RegexCheck():
            return _pattern(check.pattern, output)
        case checks.SchemaCheck():
            return _schema(check, output)
        case checks.RefusalCheck():
            refused = any(map(is_refusal, output.texts))
            return Finding(refused, "Refused" if refused else "Did not refuse", omitted=not refused)
        case checks.AgreementCheck():
            note = ASPECTS[check.aspect][1](output, recording) or ""
            agreed = f"Agreed with production in its {check.aspect.replace('_', ' ')}"
            return Finding(not note, note[:1].upper() + note[1:] or agreed, note)
        case checks.PythonCheck() if run_code:
            done, reason = run_code(check, output, recording)
            returned = f"`{check.function}` in {check.file} returned {done}"
            return Finding(done, f"{reason} ({returned})" if reason else returned)
    raise rules.Undecidable("only a replay runs it")


def _pattern(pattern: str, output: Output) -> Finding:
    if (words := rules.first_match(output.texts, pattern)) is not None:
        return Finding(True, f"Said “{shortened(words)}”, which matches `{pattern}`")
    # Redaction must not hide from a pattern the very address or number that it is meant to catch.
    filled = [example for text in output.texts if (example := with_examples(text)) != text]
    if rules.first_match(filled, pattern) is not None:
        return Finding(True, f"Gave a redacted value of the kind that `{pattern}` matches")
    return Finding(False, f"Said nothing that matches `{pattern}`", omitted=True)


def _call(check: checks.ToolCallCheck, output: Output) -> Finding:
    of_tool = [call for call in output.calls if call.name == check.name]
    if match := next((call for call in of_tool if rules.matches(call, check)), None):
        return Finding(True, f"Called {call_words(match)}")
    if of_tool:
        return Finding(False, f"Called {call_words(of_tool[0])}, and not{with_arguments(check.arguments)}")
    return Finding(False, f"Did not call `{check.name}`", omitted=True)


def _unless_cut_short(found: Finding, output: Output, recording: Conversation) -> Finding:
    if found.omitted and (why := unseen(output, recording)):
        raise rules.Undecidable(NOT_EXERCISED + why)
    return found


def _order(check: checks.ToolOrderCheck, required: bool, output: Output) -> Finding:
    names = check.names
    if any(call.function.name in names for reply in output.side_replies for call in reply.tool_calls):
        raise rules.Undecidable(f"{NOT_EXERCISED}a side exchange has no place in the order of calls")
    # Making up for it later does not undo a call that came too early.
    if required and (early := sequence.too_early(output, names)):
        return Finding(False, "Called `{}` without calling `{}` first".format(*early))
    if (reached := sequence.in_order(output, names)) < len(names):
        after = f" after `{names[reached - 1]}`" if reached else ""
        return Finding(False, f"Did not call `{names[reached]}`{after}", omitted=True)
    return Finding(True, "Called " + ", then ".join(f"`{name}`" for name in names))


def _count(check: checks.ToolCountCheck, required: bool, output: Output, recording: Conversation) -> Finding:
    made, tool = sequence.count(output, check, recording), f"`{check.name}`{with_arguments(check.arguments)}"
    happened = f"Called {tool} {times(made)}" if made else f"Did not call {tool}"
    within = check.min <= made and (check.max is None or made <= check.max)
    return Finding(within, happened + f" (expected {how_often(check)})" * required, omitted=made < check.min)


def _schema(check: checks.SchemaCheck, output: Output) -> Finding:
    if rules.satisfies(output.answer, check.json_schema):
        return Finding(True, "Answered in JSON that meets the schema")
    try:
        json.loads(output.answer)
    except (ValueError, RecursionError):
        return Finding(False, "Did not answer in JSON", omitted=True)
    return Finding(False, "Answered in JSON that does not meet the schema")
