"""A suite's verdict, reported as one more test so that it decides the exit code and shows in JUnit."""

from collections.abc import Iterator, Sequence

import pytest

from casemill.lib.errors import CasemillError
from casemill.pytest_plugin.suites import Progress, Suites


def conclude(
    session: pytest.Session, suites: Suites, reports: Sequence[pytest.TestReport]
) -> Iterator[tuple[str, str]]:
    """Each suite's name, with what to say about it."""
    # A report from before the run began, or from a worker that took no part in it, lacks its id.
    by_knowledge = sorted(reports, key=lambda each: bool(each.casemill["run_id"]))
    for name, last in {each.casemill["suite"]: each for each in by_knowledge}.items():
        progress: Progress = last.casemill
        if progress["selected"] < progress["cases"]:
            yield name, f"No verdict: {progress['selected']:,} of {progress['cases']:,} cases were selected."
            continue
        passed, text = _verdict(suites, progress)
        _report(session, last, f"{name}[verdict]", None if passed else text.partition("\n\nEvidence")[0])
        yield name, "\n".join([text, *(f"Warning: {each}" for each in progress["warnings"])])


def _verdict(suites: Suites, progress: Progress) -> tuple[bool, str]:
    if not progress["run_id"]:
        return False, "INCOMPLETE: no case was replayed."
    try:
        replay = suites.client.follow(progress["run_id"])
        if progress["is_function"]:
            replay.resume()
        verdict = replay.verdict()
        verdict.save(*progress["out"])
    except CasemillError as error:
        return False, f"Casemill: {error}"
    return verdict.passed, f"{verdict}\nRun {verdict.run_id}"


def _report(session: pytest.Session, like: pytest.TestReport, node_id: str, failure: str | None) -> None:
    hook, location = session.config.hook, (*like.location[:2], node_id.partition("::")[2])
    session.testscollected += 1
    hook.pytest_runtest_logstart(nodeid=node_id, location=location)
    for when in ("setup", "call", "teardown"):
        problem = failure if when == "call" else None
        report = pytest.TestReport(node_id, location, {}, "failed" if problem else "passed", problem, when)
        hook.pytest_runtest_logreport(report=report)
    hook.pytest_runtest_logfinish(nodeid=node_id, location=location)
