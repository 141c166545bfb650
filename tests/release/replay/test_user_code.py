"""The user's own function as a check, in the real sandbox."""

from types import SimpleNamespace

import pytest

from casemill.lib.engines.faults import Fault
from casemill.lib.graders.verdict import grade
from casemill.platform.settings.settings import Settings
from casemill.release.replay.user_code import runner
from casemill_contracts.checks import Expectation
from casemill_contracts.outputs import Output
from tests.support.replay import refund
from tests.support.tools import program

RECORDED = Output.recorded(refund())


def graded(body, side="required", output=RECORDED, **replay):
    replay = {"bubblewrap": str(program("bwrap", "bubblewrap")), "check_timeout": "60s"} | replay
    context = SimpleNamespace(settings=Settings(replay=replay), redactor=SimpleNamespace(text=str))
    source = f"import os, sys\ndef check(output):\n    {body}\n"
    check = {"type": "python", "file": "checks.py", "function": "check", "source": source}
    return grade(output, Expectation(**{side: [check]}), refund(), run_code=runner(context))


def test_a_function_sees_the_output_and_its_reason_is_the_failure():
    total = 'print("noise"); return output["calls"][1]["arguments"]["order"] == 1042 and "way" in output["answer"]'
    assert graded(total).status == "passed"
    assert graded(total, "forbidden").grades[0].problem == "`check` in checks.py returned True"
    [failed] = graded('return False, "Paid " + output["input"][-1]["content"][:10]').grades
    assert failed.problem == "Paid Order 1042 (`check` in checks.py returned False)"
    assert graded(f"return not os.path.exists({__file__!r})").status == "passed"
    assert (
        graded("return True", output=RECORDED.model_copy(update={"truncated": True})).reason == "unexercised"
    )


@pytest.mark.parametrize(
    ("side", "body", "words"),
    [
        ("forbidden", 'return output["nothing"]', "raised KeyError at line 3: 'nothing'"),
        ("forbidden", "pass", "returned NoneType"),
        ("required", 'return "no"', "returned str"),
        ("required", "sys.exit(0)", "raised SystemExit"),
        ("required", """print('{"done": true}', flush=True); os._exit(0)""", "ended without an answer"),
        ("required", "return bool(bytearray(2**30))", "raised MemoryError"),
    ],
)
def test_a_function_that_gives_no_verdict_is_missing_evidence(side, body, words):
    grading = graded(body, side)
    assert grading[:2] == ("evaluator_failed", "broken_check")
    assert words in grading.grades[0].problem


def test_a_function_that_hangs_is_killed_and_none_runs_without_a_sandbox():
    assert (
        "within 1 s"
        in graded("__import__('time').sleep(600)", "forbidden", check_timeout="1s").grades[0].note
    )
    with pytest.raises(Fault, match="no_sandbox_for_checks"):
        graded("return True", bubblewrap="no-such-program")
