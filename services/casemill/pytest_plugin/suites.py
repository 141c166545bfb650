"""The suites of one session: collecting them, and what each process knows of them."""

import secrets
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

import pytest

from casemill.client import Client, checked, connect
from casemill.lib.errors import BadInput, CasemillError
from casemill.lib.ids import content_hash
from casemill.platform.data_lock import announced
from casemill.platform.settings.settings import load_settings
from casemill.pytest_plugin.suite import Case, Suite
from casemill.replaying.orders import EngineSource, PolicySource, function_called, new_run
from casemill.replaying.reports import known_formats


class Progress(TypedDict):
    """What the process that ends the session must know of a suite."""

    suite: str
    run_id: str
    cases: int
    selected: int
    is_function: bool
    out: list[str]
    warnings: list[str]


class Suites:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._worker: dict[str, str] | None = getattr(config, "workerinput", None)
        self._session = self._worker["testrunuid"] if self._worker else secrets.token_hex()
        self._problems: dict[str, str] = {}
        """By test. They fail it when it runs, since an error of collection would stop all other tests."""
        self._files: dict[str, list[Path]] = {}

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
        test, has_argument = metafunc.definition, "case" in metafunc.fixturenames
        try:
            with checked():
                if not has_argument:
                    raise BadInput(f"Give {test.name} the argument `case`, and call `case.replay`.")
                if len(mark.args) != 1:
                    raise BadInput(
                        'Name one snapshot, and the rest by keyword: casemill("regression", policy=...).'
                    )
                suite = self._suite(test, *mark.args, **mark.kwargs)
        except CasemillError as error:
            self._problems[test.nodeid] = str(error)
            if has_argument:
                metafunc.parametrize("case", [None], ids=["cases"])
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
        self._files[test.nodeid] = files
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
                self._problems[case.suite.name] = (
                    "The test has other parameters than `case`, but a verdict is on one candidate. "
                    "Write a test for each."
                )
            case.suite.selected.add(case.id)

    def prepare(self, item: pytest.Item) -> None:
        assert isinstance(item, pytest.Function)
        assert item.parent
        name = f"{item.parent.nodeid}::{item.originalname}"
        for path in self._files.pop(name, ()):  # an earlier PASS must not outlast a session without a verdict
            path.unlink(missing_ok=True)
        if problem := self._problems.get(name):
            pytest.fail(f"Casemill: {problem}", pytrace=False)
        if case := _case_of(item):
            case.replayed = False

    def check_replayed(self, item: pytest.Item) -> None:
        if (case := _case_of(item)) and not case.replayed:
            pytest.fail("Casemill: the test did not call `case.replay`.", pytrace=False)

    def progress(self, item: pytest.Item) -> Progress | None:
        if (case := _case_of(item)) is None or case.suite.name in self._problems:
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


def _case_of(item: pytest.Item) -> Case | None:
    case = item.callspec.params.get("case") if hasattr(item, "callspec") else None
    return case if isinstance(case, Case) else None
