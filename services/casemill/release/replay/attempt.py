"""One attempt: its calls, each paid for once, and its result."""

import logging
import operator
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from casemill.lib.engines.client import EngineClient, WithinSlot
from casemill.lib.engines.completion import Completion, Thinking
from casemill.lib.engines.faults import Fault
from casemill.lib.graders.calls import arguments_of
from casemill.lib.ids import content_hash
from casemill.platform.stage import Context
from casemill.privacy.spans import Unredactable
from casemill.release.replay import modes, overrides
from casemill.release.replay.agent import agent_turn
from casemill.release.replay.dialogue import Dialogue, EndOfRecording
from casemill.release.replay.inferred import with_stubbed_tools
from casemill.release.replay.ledger import Ledger
from casemill.release.replay.prompts import chat_request, with_passages, with_system_prompt
from casemill.release.replay.recording import steps
from casemill.release.replay.results import Unit, graded, judge_of, measured
from casemill.release.replay.screen import DETAIL_CHARACTERS, Screen
from casemill.release.replay.tables.results import ResultRow
from casemill.release.replay.tool_results import ToolResults
from casemill_contracts.chat import Conversation, Message
from casemill_contracts.outputs import Output

log = logging.getLogger(__name__)

_RUNAWAY_CHARACTERS = 8000
_RUNAWAY_TIMES_RECORDED = 4


@dataclass(frozen=True)
class Ended:
    result: ResultRow
    fatal: bool


class Attempt:
    def __init__(self, context: Context, unit: Unit, client: EngineClient, ledger: Ledger) -> None:
        self._context, self._unit, self._client, self._ledger = context, unit, client, ledger
        self._engine, self._recording = client.engine, unit.case.conversation
        if unit.run.manifest.mode == "trajectory":
            self._recording = with_stubbed_tools(unit.case)
        prompts = [self._engine.system_prompt or "", *self._engine.overrides().values()]
        self._screen = Screen(context, unit.case, "\n".join(prompts))
        self._calls: list[Completion] = []
        self._removed: set[str] = set()
        self._agent_ms: float | None = None
        self._waited = 0.0

    def run(self) -> Ended:
        fatal = False
        try:
            case, output = self._unit.case, self._output()
            fields = graded(self._context, case, output, judge=judge_of(self._ledger.judge, case, output))
        except (Fault, Unredactable) as error:
            fields, fatal = (
                self._screen.failure(error, deep=bool(self._engine.agent)),
                isinstance(error, Fault) and error.fatal,
            )
        except Exception:
            log.exception("An attempt of run %s failed", self._unit.run.run_id)
            fields = {"status": "infra_failed", "reason": "internal_error"}
        fields |= measured(self._engine, self._calls) | {"removed": sorted(self._removed)}
        if self._agent_ms is not None:
            fields["latency_ms"] = round(self._agent_ms + fields.get("latency_ms", 0), 2)
        return Ended(self._unit.result(self._context.now(), **fields), fatal)

    def _output(self) -> Output:
        case, recording = self._unit.case, self._recording
        tools = tools_for(self._unit, recording)
        if self._engine.agent:
            output = self._by_agent(tools)
        elif self._unit.run.manifest.mode == "step":
            output = modes.by_step(recording, self._ask_main, self._ask_as)
        else:
            output = modes.by_trajectory(recording, case.expectation, self._ask_main, self._ask_as, tools)
        truncated = any(call.truncated for call in self._calls)
        leaks = output.leaks if self._engine.agent else {kind for call in self._calls for kind in call.leaks}
        return output.model_copy(update={"truncated": truncated, "leaks": tuple(sorted(leaks))})

    def _by_agent(self, tools: ToolResults) -> Output:
        started, dialogue = time.monotonic(), Dialogue(self._recording, self._screen, tools)
        with suppress(EndOfRecording):
            while True:
                agent_turn(
                    self._engine, self._context.settings, self._ask, self._client.hung_up.is_set, dialogue
                )
        self._agent_ms = (time.monotonic() - started - self._waited) * 1000
        return dialogue.output()

    def _ask_main(
        self, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]], parameters: Mapping[str, Any]
    ) -> Message:
        agent = self._recording.agent
        own = overrides.own_prompt(self._engine, agent, self._recording, messages)
        messages = with_system_prompt(messages, self._engine.system_prompt if own is None else own)
        if self._recording.retrievals:
            messages = with_passages(messages, self._recording, traced=bool(self._unit.case.sample_id))
        return self._ask(messages, tools, parameters, agent)

    def _ask_as(self, agent: str) -> modes.Ask:
        def ask(
            messages: Sequence[Message], tools: Sequence[Mapping[str, Any]], parameters: Mapping[str, Any]
        ) -> Message:
            own = overrides.own_prompt(self._engine, agent, self._recording, messages)
            return self._ask(with_system_prompt(messages, own), tools, parameters, agent)

        return ask

    def _ask(
        self,
        messages: Sequence[Message],
        tools: Sequence[Mapping[str, Any]],
        parameters: Mapping[str, Any],
        agent: str = "",
    ) -> Message:
        unit, started, engine = self._unit, time.monotonic(), self._engine.for_agent(agent)
        request = partial(
            chat_request, engine, messages, tools, parameters, unit.run.manifest.seed + unit.attempt - 1
        )
        body, removed = request()
        # Not all thinking is stored, so a resumed attempt must find its paid calls without it.
        call_hash = content_hash([unit.result_id, len(self._calls), body])
        if self._calls:
            body, _ = request(partial(self._thinking, engine.model))
        completion = self._ledger.pay_once(unit, agent, call_hash, partial(self._complete, body, agent))
        self._calls.append(completion)
        self._removed |= removed | set(completion.changed)
        self._waited += time.monotonic() - started
        return completion.reply

    def _thinking(self, model: str, message: Message) -> Thinking | None:
        """What came with this message, if this model wrote it. The user's own agent sends back a copy."""
        same = _is_copy if self._engine.agent else operator.is_
        own = (call for call in self._calls if self._engine.for_agent(call.agent).model == model)
        return next((call.thinking for call in own if same(call.reply, message)), None)

    def _complete(self, body: dict[str, Any], agent: str, within_slot: WithinSlot) -> Completion:
        longest = max(
            len(each.content or "") * (each.role == "assistant") for each in self._recording.messages
        )
        has_limit = "max_tokens" in body or "max_completion_tokens" in body
        runaway = max(_RUNAWAY_CHARACTERS, _RUNAWAY_TIMES_RECORDED * longest)
        completion = self._client.complete(body, None if has_limit else runaway, within_slot)
        reply, leaks = self._screen.message(completion.reply)
        model = completion.model[:DETAIL_CHARACTERS]
        thinking = completion.thinking.model_copy(
            update={"text": self._screen.text(completion.thinking.text)}
        )
        own = {"reply": reply, "leaks": leaks, "model": model, "agent": agent, "thinking": thinking}
        return completion.model_copy(update=own)


def tools_for(unit: Unit, recording: Conversation) -> ToolResults:
    """Raises a `Fault` if the case is not worth asking."""
    case = unit.case
    if case.expectation.is_empty and not unit.run.case_id:  # a try is for reading the answer
        raise Fault("invalid", "nothing_to_check")
    if not any(steps(recording)[:1]):
        raise Fault("invalid", "no_input")
    return ToolResults(recording, case.expectation, case.stubs, case.shared_stubs, case.session_reads)


def _is_copy(reply: Message, message: Message) -> bool:
    ours, theirs = (
        [(call.id, call.function.name, arguments_of(call.function)) for call in each.tool_calls]
        or each.content
        for each in (reply, message)
    )
    return message.role == "assistant" and ours == theirs
