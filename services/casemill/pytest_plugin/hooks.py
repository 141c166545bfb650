"""The entry point. pytest loads it for every session, so the rest is imported only for a test with the mark."""

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from casemill.pytest_plugin.suites import Suites

MARK = "casemill"
_SUITES = pytest.StashKey["Suites"]()


def _suites(config: pytest.Config) -> "Suites":
    from casemill.pytest_plugin.suites import Suites

    if _SUITES not in config.stash:
        config.stash[_SUITES] = Suites(config)
    return config.stash[_SUITES]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{MARK}(snapshot, candidate=None, baseline=None, policy='known-bugs', out=(), ...): run this test for each "
        "case of a Casemill snapshot, as its argument `case`, and end with the gate's verdict",
    )
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Ending(config))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if mark := metafunc.definition.get_closest_marker(MARK):
        _suites(metafunc.config).generate(metafunc, mark)


def pytest_collection_finish(session: pytest.Session) -> None:
    if _SUITES in session.config.stash:
        _suites(session.config).select(session.items)


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker(MARK):
        _suites(item.config).prepare(item)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    yield
    if item.get_closest_marker(MARK):
        _suites(item.config).check_replayed(item)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if item.get_closest_marker(MARK):
        # On the report, since under xdist another process ends the session.
        vars(report)[MARK] = _suites(item.config).progress(item)
    return report


class _Ending:
    """Gives the verdicts once all tests have run, in whatever order and process."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._reports: list[pytest.TestReport] = []
        self._said: list[tuple[str, str]] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if getattr(report, MARK, None):
            self._reports.append(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        finished = yield
        if self._reports and not self._config.getoption("setuponly"):
            from casemill.pytest_plugin.verdicts import conclude

            self._said = list(conclude(session, _suites(self._config), self._reports))
        return finished

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for name, text in self._said:
            terminalreporter.section(f"Casemill: {name}")
            terminalreporter.write_line(text)
