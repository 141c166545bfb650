"""Running a python check in the sandbox. Whatever goes wrong there is missing evidence, and never a pass."""

import inspect
import json
import os
import subprocess
import sys
import threading
from functools import partial
from typing import Any

from pydantic import BaseModel, ValidationError

from casemill.lib.engines.faults import Fault
from casemill.lib.graders.calls import arguments_of
from casemill.lib.graders.findings import RunCode
from casemill.lib.graders.rules import Undecidable
from casemill.lib.graders.wording import shortened
from casemill.platform.stage import Context
from casemill.privacy.spans import Unredactable
from casemill.release.replay import check_runner
from casemill.release.replay.sandbox import sandboxed, text_of
from casemill_contracts.chat import Conversation
from casemill_contracts.checks import PythonCheck
from casemill_contracts.engine import Agent
from casemill_contracts.outputs import Output

NO_SANDBOX = "no_sandbox_for_checks"
_MEMORY_MB = 512
_REASON_CHARACTERS = 2000
# A run has far more threads than cores, and waiting for a core must not count against a function's time.
_CORES = threading.Semaphore(os.cpu_count() or 1)


class _Returned(BaseModel, strict=True):
    done: bool | None = None
    fault: str = ""
    reason: str = ""


def runner(context: Context) -> RunCode:
    return partial(_run, context)


def _run(context: Context, check: PythonCheck, output: Output, recording: Conversation) -> tuple[bool, str]:
    given = {"source": check.source, "function": check.function, "output": _as_given(output, recording)}
    python = (os.path.realpath(sys.executable), "-I", "-S", "-c", inspect.getsource(check_runner))
    program = Agent(command=python, directory="/usr", memory_mb=_MEMORY_MB)
    seconds = context.settings.replay.check_timeout.total_seconds()
    try:
        with _CORES, sandboxed(program, context.settings, json.dumps(given).encode(), "") as box:
            box.listener.close()
            box.process.wait(seconds)
            returned = _Returned.model_validate_json(text_of(box.stdout))
    except Fault as fault:
        raise Fault("infra_failed", NO_SANDBOX, fault.detail, fatal=True) from None
    except subprocess.TimeoutExpired:
        raise Undecidable(f"it did not return within {seconds:g} s") from None
    except ValidationError:
        raise Undecidable("its process ended without an answer") from None
    if returned.done is None:
        words = ": ".join(filter(None, (returned.fault, returned.reason)))
        raise Undecidable(f"it {_redacted(context, words)}")
    return returned.done, _redacted(context, returned.reason)


def _as_given(output: Output, recording: Conversation) -> dict[str, Any]:
    return {
        "answer": output.answer,
        "replies": output.texts,
        "calls": [{"name": call.name, "arguments": arguments_of(call) or {}} for call in output.calls],
        "messages": [message.to_openai() for message in output.messages],
        "input": [message.to_openai() for message in recording.opening],
    }


def _redacted(context: Context, words: str) -> str:
    try:
        return shortened(context.redactor.text(words[:_REASON_CHARACTERS]))
    except Unredactable:
        return ""
