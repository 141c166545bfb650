"""Where a tool call's result comes from: the recording, a stub, or the session. None is ever made up."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from casemill.lib.bodies.tool_errors import is_failure
from casemill.lib.graders.calls import among, arguments_of, contains, identity, is_handoff, is_write
from casemill.lib.graders.rules import is_expected, is_wanted, repeats_a_write
from casemill.lib.graders.wording import diverged
from casemill.lib.text.placeholders import without_types
from casemill.release.replay.recording import RecordedTools
from casemill_contracts.chat import Conversation, FunctionCall
from casemill_contracts.checks import Expectation
from casemill_contracts.outputs import Output
from casemill_contracts.stubs import SessionRead, Stub, Supplied, Supplier


class ToolResult(NamedTuple):
    text: str
    error: bool = False
    recorded: bool = True


class _Offer(NamedTuple):
    stub: Stub
    source: Supplier
    answered: list[FunctionCall]


class ToolResults:
    """Answers the calls of one attempt, and notes each result that is not the recording's."""

    def __init__(
        self,
        recording: Conversation,
        expectation: Expectation,
        stubs: Sequence[Stub] = (),
        shared_stubs: Sequence[Stub] = (),
        session_reads: Sequence[SessionRead] = (),
    ) -> None:
        self.recorded, self.supplied = RecordedTools(recording), list[Supplied]()
        self._expectation, self._production = expectation, Output.recorded(recording).calls
        self._offers = [_Offer(stub, "stub", []) for stub in stubs]
        self._offers += (_Offer(stub, "shared_stub", []) for stub in shared_stubs)
        self._session = {call_key(each.call): each for each in session_reads}
        self._done: list[FunctionCall] = []
        self.extra_calls = len(self._offers) + len(self._session)
        """By how many calls these can lengthen a path that goes in no circle."""

    def result(self, call: FunctionCall, at: int) -> ToolResult | None:
        """`at` is the place that the result will have among the output's messages."""
        offers = [
            each for each in self._offers if fits(each.stub, call) and self._may_answer(each.stub, call)
        ]
        if ahead := next((each for each in offers if each.stub.first and not each.answered), None):
            return self._from_stub(ahead, call, at)
        if (text := self.recorded.result(call)) is not None:
            self._done += [] if is_failure(text) else [call]
            return ToolResult(text)
        # Only the case itself can say that it goes on beyond its recording's last call.
        closes = self.recorded.closes(call)
        offers = [each for each in offers if not each.stub.first and (each.source == "stub" or not closes)]
        if offer := _next_in_turn(offers, call):
            return self._from_stub(offer, call, at)
        if closes or (read := self._session.get(call_key(call))) is None:
            return None
        self.supplied.append(
            Supplied(at=at, call=call, source="session", request_id=read.request_id, later=read.later)
        )
        return ToolResult(read.result, recorded=False)

    def _from_stub(self, offer: _Offer, call: FunctionCall, at: int) -> ToolResult:
        failed = offer.stub.error is not None
        offer.answered.append(call)
        self._done += [] if is_failure(offer.stub.text) else [call]
        self.supplied.append(Supplied(at=at, call=call, source=offer.source, error=failed))
        return ToolResult(offer.stub.text, failed, recorded=False)

    def _may_answer(self, stub: Stub, call: FunctionCall) -> bool:
        """A stub says what a call returns, never that it was right: it must not excuse a stray write."""
        if stub.read or not is_write(call.name):
            return True
        return not among(call, self._done) and is_expected(call, self._expectation, self._production)


def call_key(call: FunctionCall) -> tuple[str, str]:
    name, arguments = identity(call)
    return name, without_types(arguments)


def fits(stub: Stub, call: FunctionCall) -> bool:
    if stub.name != call.name:
        return False
    ours, theirs = (
        arguments_of(FunctionCall(name="", arguments=without_types(each)))
        for each in (call.arguments, json.dumps(stub.arguments))
    )
    return ours is not None and contains(ours, theirs)


def _next_in_turn(offers: Sequence[_Offer], call: FunctionCall) -> _Offer | None:
    """The case's own, then those that name the most arguments. Equals take turns, and the last one stays."""

    def rank(offer: _Offer) -> tuple[bool, int]:
        return offer.source == "stub", len(offer.stub.arguments)

    best = max(map(rank, offers), default=None)
    equals = [each for each in offers if rank(each) == best]
    return next((each for each in equals if not among(call, each.answered)), equals[-1] if equals else None)


def why_diverged(
    output: Output, recording: Conversation, expectation: Expectation, stubs: Sequence[Stub]
) -> str:
    """The call that had no result, if any, and what would have answered it."""
    if (call := output.divergence) is None:
        return ""
    own = [stub for stub in stubs if stub.name == call.name and not stub.first]
    writes = is_write(call.name) and not any(stub.read for stub in own)
    if writes and repeats_a_write(call, output):
        remedy = "It had done that already, and a write is answered only once."
    elif is_wanted(call, expectation):
        remedy = "The case asks for it." + " A stub would show what follows." * (not is_handoff(call.name))
    elif writes and not is_expected(call, expectation, Output.recorded(recording).calls):
        remedy = (
            "It counts as a write that production did not make. If it is right, require it and add a stub."
        )
    else:
        remedy = "Its stubs are for other arguments." if own else "If the call is right, add a stub."
    return f"{diverged(call)}. {remedy}"
