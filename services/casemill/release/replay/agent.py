"""Putting a case to the user's own agent: one sandboxed process for each turn."""

import select
import time
from collections.abc import Callable

from pydantic_core import to_json

from casemill.lib.engines.faults import Fault, Halted
from casemill.platform.settings.settings import Settings
from casemill.release.replay.bridge import Bridge
from casemill.release.replay.dialogue import Dialogue
from casemill.release.replay.modes import Ask
from casemill.release.replay.prompts import with_system_prompt
from casemill.release.replay.sandbox import sandboxed, text_of
from casemill_contracts.engine import Engine

_POLL_SECONDS = 0.02


def agent_turn(
    engine: Engine, settings: Settings, ask: Ask, is_hung_up: Callable[[], bool], dialogue: Dialogue
) -> None:
    assert engine.agent is not None
    messages = [each.to_openai() for each in with_system_prompt(dialogue.history, engine.system_prompt)]
    recorded = dialogue.recording.model_dump(include={"tools", "retrievals"})
    stdin = to_json({"messages": messages, "model": engine.model} | recorded)
    deadline = time.monotonic() + engine.timeout_seconds
    with sandboxed(engine.agent, settings, stdin, engine.model) as box, select.epoll() as waiting:
        waiting.register(box.listener, select.EPOLLIN)
        while box.process.poll() is None:
            if is_hung_up():
                raise Halted
            if time.monotonic() > deadline:
                raise Fault("timeout", "timeout")
            if waiting.poll(_POLL_SECONDS):
                dialogue.count_call()
                Bridge(box.listener.accept()[0], ask, dialogue.use_tool, dialogue.retrievals.append)
        if code := box.process.returncode:
            last_line = text_of(box.stderr).rpartition("\n")[2]
            raise Fault("model_failed", "agent_crashed", f"exit {code}: {last_line}")
        answer = text_of(box.stdout)
    dialogue.answer(answer)
