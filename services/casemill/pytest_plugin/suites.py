"""A test with the mark is a suite: one run, and a test for each of its cases."""

import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

import pytest

from casemill.client import Client, checked, connect
from casemill.lib.errors import BadInput, CasemillError, Conflict
from casemill.lib.ids import content_hash
from casemill.platform.data_lock import announced
from casemill.platform.settings.settings import load_settings
from casemill.replaying.orders import EngineSource, PolicySource, function_called, new_run
from casemill.replaying.replay import Replay, failure_of
from casemill.replaying.reports import known_formats
from casemill.replaying.turn import Answer
from casemill_contracts.api.replay import NewRun, RunPlan, RunResult
from casemill_contracts.engine import Function


class Progress(TypedDict):
    """What the process that ends the session must know of a suite."""

    suite: str
    run_id: str
    cases: int
    selected: int
    is_function: bool
    out: list[str]
    warnings: list[str]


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
    def is_whole(self) -> bool:
        return len(self.selected) == len(self.plan.case_ids)

    def started(self) -> Replay:
        if not self.run_id:
            only = () if self.is_whole or self.is_function else tuple(sorted(self.selected))
            run = self.client.runs.start(self.wanted.model_copy(update={"only": only}), self.key)
            if run.snapshot_id != self.plan.snapshot_id:
                raise Conflict(
                    f"`{self.wanted.set}` has moved since the tests were collected. Run them again."
                )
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
        self.replayed = True
        with _reported():
            results, crash, remark = self._results(function)
        failed = [each for each in results if each.status != "passed"]
        if results and not failed:
            return results[0]
        message = self._message(failed, remark)
        if failed and all(map(self.suite.tolerates, failed)):
            pytest.xfail(message)
        if crash:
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
        if self.suite.wanted.set.endswith(":holdout"):  # a job's log must not open it
            return f"The result is {failed[0].status}."
        output = failed[0].output
        said = f"\nIt answered: {output.answer[:1000]!r}" if output and output.answer else ""
        return f"{failure_of(failed[0])}{said}"


class Suites:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._worker: dict[str, str] | None = getattr(config, "workerinput", None)
        self._session = self._worker["testrunuid"] if self._worker else secrets.token_hex()

    @cached_property
    def client(self) -> Client:
        settings = load_settings()
        if self._worker and not (settings.url or announced(settings.data_dir)):
            raise BadInput("Several workers need a server. Start `casemill serve`, or set CASEMILL_URL.")
        # A server of our own sets this too, but pytest resets it for each test.
        self._config.addinivalue_line(
            "filterwarnings", "ignore::pydantic.warnings.UnsupportedFieldAttributeWarning"
        )
        client = connect()
        self._config.add_cleanup(client.close)
        return client

    def generate(self, metafunc: pytest.Metafunc, mark: pytest.Mark) -> None:
        if "case" not in metafunc.fixturenames:
            pytest.fail(f"Casemill: give {metafunc.definition.name} the argument `case`.", pytrace=False)
        try:
            with _reported():
                if len(mark.args) != 1:
                    raise BadInput(
                        'Name one snapshot, and the rest by keyword: casemill("regression", policy=...).'
                    )
                suite = self._suite(metafunc.definition, *mark.args, **mark.kwargs)
        except (
            pytest.fail.Exception
        ) as problem:  # an error of collection would keep all other tests from running
            metafunc.parametrize("case", [problem], ids=["cases"])
        else:
            ids = suite.plan.case_ids
            metafunc.parametrize("case", [Case(suite, each) for each in ids], ids=ids)

    def _suite(
        self,
        test: pytest.Item,
        snapshot: str,
        /,
        *,
        candidate: EngineSource | None = None,
        baseline: EngineSource | None = None,
        policy: PolicySource = "known-bugs",
        out: str | Path | Sequence[str | Path] = (),
        **options: Any,
    ) -> Suite:
        folder = test.path.parent
        files = [folder / each for each in ([out] if isinstance(out, str | Path) else out)]
        known_formats(files)
        tested = function_called(test.name, folder, options) if candidate is None else candidate
        wanted = new_run(snapshot, tested, baseline, policy, folder, options)
        if snapshot in ("samples", "traffic", "yesterday"):
            raise BadInput("Tests need cases that stay the same. Name a snapshot, or use `casemill replay`.")
        plan = self.client.runs.plan(wanted, case_ids=True)
        return Suite(
            test.nodeid, self.client, content_hash([self._session, test.nodeid]), wanted, plan, files
        )

    def select(self, items: Sequence[pytest.Item]) -> None:
        for case in filter(None, map(_case_of, items)):
            if case.id in case.suite.selected:
                raise pytest.UsageError(
                    f"Casemill: {case.suite.name} has other parameters than `case`, and so more than one candidate "
                    "for one verdict. Write a test for each."
                )
            case.suite.selected.add(case.id)

    def check_collected(self, item: pytest.Item) -> None:
        if isinstance(problem := _argument(item), pytest.fail.Exception):
            raise problem

    def check_replayed(self, item: pytest.Item) -> None:
        if (case := _case_of(item)) and not case.replayed:
            pytest.fail("Casemill: the test did not call `case.replay`.", pytrace=False)

    def progress(self, item: pytest.Item) -> Progress | None:
        if (case := _case_of(item)) is None:
            return None
        suite = case.suite
        return Progress(
            suite=suite.name,
            run_id=suite.run_id,
            cases=len(suite.plan.case_ids),
            selected=len(suite.selected),
            is_function=suite.is_function,
            out=[str(each) for each in suite.out],
            warnings=suite.plan.warnings,
        )


def _argument(item: pytest.Item) -> object:
    return item.callspec.params.get("case") if hasattr(item, "callspec") else None


def _case_of(item: pytest.Item) -> Case | None:
    return case if isinstance(case := _argument(item), Case) else None
