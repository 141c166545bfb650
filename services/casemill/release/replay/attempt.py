"""One attempt: its calls, each paid for once, and its result."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from casemill.lib.engines.client import EngineClient
from casemill.lib.engines.completion import Completion
from casemill.lib.engines.faults import Fault
from casemill.lib.ids import content_hash
from casemill.platform.stage import Context
from casemill.privacy.spans import Unredactable
from casemill.release.replay import modes
from casemill.release.replay.agent import AgentPlay
from casemill.release.replay.ledger import Ledger
from casemill.release.replay.prompts import chat_request, with_passages, with_system_prompt
from casemill.release.replay.recording import steps
from casemill.release.replay.results import Unit, graded, judge_of, measured
from casemill.release.replay.screen import screened
from casemill.release.replay.tables.results import ResultRow
from casemill_contracts.chat import Message
from casemill_contracts.outputs import Output

log = logging.getLogger(__name__)

_DETAIL_CHARACTERS = 300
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
        self._calls: list[Completion] = []
        self._removed: set[str] = set()
        self._leaks: set[str] = set()
        self._agent_ms: float | None = None
        self._waited = 0.0

    def run(self) -> Ended:
        fatal = False
        try:
            case, output = self._unit.case, self._output()
            fields = graded(case, output, judge=judge_of(self._ledger.judge, case, output))
        except Fault as fault:
            fields, fatal = (
                {"status": fault.status, "reason": fault.reason, "detail": self._detail(fault)},
                fault.fatal,
            )
        except Unredactable:
            fields = {"status": "evaluator_failed", "reason": "unredactable"}
        except Exception:
            log.exception("An attempt of run %s failed", self._unit.run.run_id)
            fields = {"status": "infra_failed", "reason": "internal_error"}
        fields |= measured(self._engine, self._calls) | {"removed": sorted(self._removed)}
        if self._agent_ms is not None:
            fields["latency_ms"] = round(self._agent_ms + fields.get("latency_ms", 0), 2)
        return Ended(self._unit.result(self._context.now(), **fields), fatal)

    def _output(self) -> Output:
        case, recording = self._unit.case, self._recording
        if case.expectation.is_empty:
            raise Fault("invalid", "nothing_to_check")
        if not any(steps(recording)[:1]):
            raise Fault("invalid", "no_input")
        if self._engine.agent:
            output = self._by_agent()
        elif self._unit.run.manifest.mode == "step":
            output = modes.by_step(recording, self._ask_main, self._ask)
        else:
            output = modes.by_trajectory(recording, case.expectation, self._ask_main, self._ask)
        if not self._engine.agent:
            self._leaks.update(kind for call in self._calls for kind in call.leaks)
        truncated = any(call.truncated for call in self._calls)
        return output.model_copy(update={"truncated": truncated, "leaks": tuple(sorted(self._leaks))})

    def _by_agent(self) -> Output:
        """An agent answers for what it prints and calls, not for what the engine told it."""

        def screen(message: Message) -> Message:
            redacted, leaks = self._screened(message)
            self._leaks.update(leaks)
            return redacted

        started = time.monotonic()
        output = AgentPlay(self._engine, self._context.settings, self._recording, self._ask, screen).output()
        self._agent_ms = (time.monotonic() - started - self._waited) * 1000
        retrievals = tuple(map(self._context.redactor.model, output.retrievals or ()))
        return output.model_copy(update={"retrievals": retrievals})

    def _ask_main(
        self, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]], parameters: Mapping[str, Any]
    ) -> Message:
        messages = with_system_prompt(messages, self._engine.system_prompt)
        if self._recording.retrievals:
            messages = with_passages(messages, self._recording, traced=bool(self._unit.case.sample_id))
        return self._ask(messages, tools, parameters)

    def _ask(
        self, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]], parameters: Mapping[str, Any]
    ) -> Message:
        unit, started = self._unit, time.monotonic()
        seed = unit.run.manifest.seed + unit.attempt - 1
        body, removed = chat_request(self._engine, messages, tools, parameters, seed)
        call_hash = content_hash([unit.result_id, len(self._calls), body])
        completion = self._ledger.pay_once(unit, call_hash, partial(self._complete, body))
        self._calls.append(completion)
        self._removed |= removed | {f"parameter {name}" for name in completion.dropped}
        self._waited += time.monotonic() - started
        return completion.reply

    def _complete(self, body: dict[str, Any]) -> Completion:
        longest = max(
            len(each.content or "") * (each.role == "assistant") for each in self._recording.messages
        )
        has_limit = "max_tokens" in body or "max_completion_tokens" in body
        runaway = max(_RUNAWAY_CHARACTERS, _RUNAWAY_TIMES_RECORDED * longest)
        completion = self._client.complete(body, None if has_limit else runaway)
        reply, leaks = self._screened(completion.reply)
        model = completion.model[:_DETAIL_CHARACTERS]
        return completion.model_copy(update={"reply": reply, "leaks": leaks, "model": model})

    def _screened(self, message: Message) -> tuple[Message, tuple[str, ...]]:
        return screened(self._context, message, self._recording, self._engine.system_prompt)

    def _detail(self, fault: Fault) -> str:
        try:
            return fault.detail and self._context.redactor.text(fault.detail)[:_DETAIL_CHARACTERS]
        except Unredactable:
            return ""
