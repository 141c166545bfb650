"""A test with the mark is a suite: one run, and a test for each of its cases."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pytest

from casemill.client import Client, checked
from casemill.lib.errors import BadInput, CasemillError, Conflict
from casemill.replaying.replay import Replay, failure_of
from casemill.replaying.turn import Answer
from casemill_contracts.api.replay import NewRun, RunPlan, RunResult
from casemill_contracts.engine import Function


@contextmanager
def _reported() -> Iterator[None]:
    """Our errors name their cause, and a traceback would only bury it."""
    __tracebackhide__ = True
    try:
        with checked():
            yield
    except CasemillError as error:
        raise pytest.fail.Exception(f"Casemill: {error}", pytrace=False) from None


@dataclass
class Suite:
    name: str
    client: Client
    key: str
    wanted: NewRun
    plan: RunPlan
    out: list[Path]
    selected: set[str] = field(default_factory=set)
    run_id: str = ""

    @property
    def is_function(self) -> bool:
        return isinstance(self.wanted.candidate, Function)

    @property
    def is_holdout(self) -> bool:
        """A job's log must not reveal its cases, as a reason or a traceback would."""
        return self.wanted.set.endswith(":holdout")

    @property
    def is_whole(self) -> bool:
        return len(self.selected) == len(self.plan.case_ids)

    def started(self) -> Replay:
        if not self.run_id:
            only = () if self.is_whole or self.is_function else tuple(sorted(self.selected))
            name, colon, split = self.wanted.set.partition(":")
            if self.client.snapshots.get(name).snapshot_id != self.plan.snapshot_id:
                name = self.plan.snapshot_id  # the alias has moved since the tests were collected
            changes = {"only": only, "set": f"{name}{colon}{split}"}
            run = self.client.runs.start(self.wanted.model_copy(update=changes), self.key)
            if run.snapshot_id != self.plan.snapshot_id:
                raise Conflict(f"`{name}` has just moved to another snapshot. Run the tests again.")
            self.run_id = run.run_id
        return self.client.follow(self.run_id)

    @cached_property
    def engine_results(self) -> tuple[dict[str, list[RunResult]], str]:
        """By case, and why the run ended early. The engine gets all cases at once, at its own concurrency."""
        replay, results = self.started(), defaultdict(list)
        run = replay.wait_or_cancel()
        for result in replay.results():
            results[result.case_id].append(result)
        return results, run.reason

    def tolerates(self, result: RunResult) -> bool:
        """Whether the verdict, which only a whole suite gets, may be PASS in spite of it."""
        policy = self.wanted.policy
        return self.is_whole and policy.max_failed != 0 and not (result.critical and policy.max_critical == 0)


class Case:
    """The argument `case` of a test with the mark."""

    def __init__(self, suite: Suite, case_id: str) -> None:
        self.suite, self.id, self.replayed = suite, case_id, False

    def __repr__(self) -> str:
        return f"<case {self.id}>"

    def replay(self, function: Answer | None = None) -> RunResult:
        """Put the case to this function, or to the mark's `candidate`. The test fails unless the case passes."""
        __tracebackhide__ = True
        with _reported():
            if self.replayed:
                raise BadInput(
                    "A test replays its case once, since a verdict is on one candidate. Write another test."
                )
            self.replayed = True
            results, crash, remark = self._results(function)
        failed = [each for each in results if each.status != "passed"]
        if results and not failed:
            return results[0]
        message = self._message(failed, remark)
        if failed and all(map(self.suite.tolerates, failed)):
            pytest.xfail(message)
        if crash and not self.suite.is_holdout:
            raise crash
        pytest.fail(message, pytrace=False)

    def _results(self, function: Answer | None) -> tuple[list[RunResult], Exception | None, str]:
        if (function is not None) != self.suite.is_function:
            raise BadInput("Give either `candidate=` in the mark, or your function to `case.replay`.")
        if function is None:
            results, reason = self.suite.engine_results
            return results[self.id], None, reason
        if not callable(function):
            raise BadInput(
                "`case.replay` takes your function itself. An engine file goes in the mark's `candidate=`."
            )
        replay = self.suite.started()
        played, crash = replay.play(self.id, function)
        return replay.graded(played), crash, ""

    def _message(self, failed: list[RunResult], remark: str) -> str:
        if not failed or failed[0].status == "skipped":
            return f"It was not replayed. {remark}"
        if self.suite.is_holdout:
            return f"The result is {failed[0].status}."
        output = failed[0].output
        said = f"\nIt answered: {output.answer[:1000]!r}" if output and output.answer else ""
        return f"{failure_of(failed[0])}{said}"
