"""Real pytest sessions, each in a process of its own."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from casemill.demo.engine import Fault, scripted_engine
from tests.support import harness
from tests.support.manual import ROOT, blocks
from tests.support.replay import SAYS_TOMORROW, add_snapshot, engine_file

AGENT = """
def answer(turn):
    print("asked", turn.messages[-1]["content"])
    return "Never." if turn.messages[-1]["content"].startswith("{fails}") else "It comes tomorrow."
"""
MISTAKES = """
import pytest
def test_unit(): pass
@pytest.mark.casemill("regression")
def test_no_case(): pass
@pytest.mark.casemill("regression")
@pytest.mark.parametrize("model", "xy")
def test_two(case, model): pass
"""
CASES = [{"id": name, "input": text} | SAYS_TOMORROW for name, text in (("a", "When?"), ("b", "Is it late?"))]


class Project:
    def __init__(self, folder, env):
        self.folder, self.env = folder, env
        folder.mkdir()
        self.write(agent=AGENT.format(fails="nothing"))

    def write(self, **modules):
        for name, source in modules.items():
            (self.folder / f"{name}.py").write_text(source)

    def mark(self, *tests):
        marked = (
            f"@pytest.mark.casemill({mark})\ndef test_{number}(case):\n    {body}\n"
            for number, (mark, body) in enumerate(tests)
        )
        self.write(test_it="import pytest\nfrom agent import answer\n" + "".join(marked))

    def pytest(self, *arguments):
        """The exit code, each test's outcome, and the output."""
        plugins = ["--disable-plugin-autoload", "-p", "casemill", "-p", "xdist"]
        command = [sys.executable, "-B", "-m", "pytest", *plugins, "--junitxml=junit.xml", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | self.env, capture_output=True, text=True
        )
        tests = ElementTree.parse(self.folder / "junit.xml").iter("testcase")
        outcomes = {each.get("name"): each[0].tag if len(each) else "passed" for each in tests}
        return done.returncode, outcomes, done.stdout + done.stderr


@pytest.fixture
def project(casemill, tmp_path):
    casemill.api.post("/v1/cases", CASES)
    casemill.api.post("/v1/snapshots", {"alias": "regression"})
    return Project(tmp_path / "project", {"CASEMILL_URL": casemill.url, "CASEMILL_TOKEN": casemill.token})


@pytest.mark.trial
def test_the_guides_file_gives_a_test_for_each_case_and_ends_with_the_verdicts(casemill, project):
    project.write(test_regressions=blocks(ROOT / "docs/guides/python.md", "python")[-1])
    with scripted_engine(lambda request: "tomorrow") as engine:
        (project.folder / "engine.yaml").write_text(json.dumps(engine_file(engine)))
        code, outcomes, printed = project.pytest()
        names = [f"test_{test}[{each}]" for test in ("agent", "engine") for each in ("a", "b", "verdict")]
        assert (code, outcomes) == (0, dict.fromkeys(names, "passed")), printed
        assert "PASS" in (project.folder / "report.html").read_text()

        project.write(agent=AGENT.format(fails="When"))
        engine.requests.clear()
        code, outcomes, printed = project.pytest("-k", "[a]")
        assert (code, outcomes) == (1, {"test_agent[a]": "failure", "test_engine[a]": "passed"})
        assert (len(engine.requests), (project.folder / "report.html").exists()) == (1, False)
        for words in ("No verdict: 1 of 2 cases", "tomorrow", "It answered: 'Never.'", "asked When?"):
            assert words in printed
        casemill.settle()
        assert len(list(casemill.api.rows("/v1/reports"))) == 2

        engine.script = lambda request: Fault(401)
        code, outcomes, printed = project.pytest("-n", "2")
    assert (code, [name for name in names if outcomes[name] == "passed"]) == (1, ["test_agent[b]"])
    assert "FAIL: test_agent" in printed
    assert "INCOMPLETE: scripted" in printed
    assert len(list(casemill.api.rows("/v1/runs"))) == 6


@pytest.mark.trial
def test_the_verdict_decides_where_the_policy_allows_failures_and_a_skip_never_passes(casemill, project):
    project.write(agent=AGENT.format(fails="When"))
    floor = "'regression', policy={{'margin': None, 'min_pass_rate': {}}}".format
    project.mark((floor(0.5), "case.replay(answer)"))
    code, outcomes, _ = project.pytest()
    assert (code, outcomes) == (
        0,
        {"test_0[a]": "skipped", "test_0[b]": "passed", "test_0[verdict]": "passed"},
    )

    add_snapshot(casemill, {"secret": SAYS_TOMORROW}, split="holdout")
    project.mark(
        (floor(0.6), "case.replay(answer)"),
        ("'regression'", "pytest.skip() if case.id == 'a' else case.replay(answer)"),
        ("'regression'", "pass"),
        ("'regression'", "case.replay(lambda turn: 1 / 0)"),
        ("'snap:holdout'", "case.replay(lambda turn: {}[turn.messages[-1]['content']])"),
        ("'regression'", "pytest.skip()"),
        ("'regression'", "case.replay(answer); case.replay(answer)"),
    )
    code, outcomes, printed = project.pytest()
    assert (code, [name for name in outcomes if outcomes[name] == "passed"]) == (
        1,
        ["test_0[b]", "test_1[b]"],
    )
    assert {outcomes[f"test_{number}[verdict]"] for number in range(7)} == {"failure"}
    assert "KeyError" not in printed
    for words in (
        "INCOMPLETE: test_1",
        "did not call `case.replay`",
        "ZeroDivisionError",
        "The result is model_failed.",
        "replays its case once",
    ):
        assert words in printed


def test_a_session_keeps_the_snapshot_that_it_collected(casemill, project):
    move = "from casemill.client import connect; connect().freeze('regression', case_ids=['a']); case.replay(answer)"
    project.mark(("'regression'", move))
    code, outcomes, printed = project.pytest()
    assert (code, list(outcomes)) == (0, ["test_0[a]", "test_0[b]", "test_0[verdict]"]), printed
    assert "Exception ignored" not in printed


def test_a_mistake_in_the_mark_is_named_and_other_tests_run(casemill, project):
    marks = {
        "'regresion'": "No snapshot has that id",
        "'regression', polcy='default'": "polcy: unknown name",
        "'regression', out='report.pdf'": "Cannot tell the format",
        "'regression', 'engine.yaml'": "by keyword",
        "'yesterday'": "Name a snapshot",
    }
    project.mark(*((mark, "case.replay(answer)") for mark in marks))
    project.write(test_other=MISTAKES)
    code, outcomes, printed = project.pytest()
    assert (code, list(casemill.api.rows("/v1/runs"))) == (1, [])
    assert (outcomes.pop("test_unit"), len(outcomes), set(outcomes.values())) == ("passed", 10, {"error"})
    assert "other parameters" in printed
    assert "Give test_no_case the argument" in printed
    assert [words for words in marks.values() if words not in printed] == []
    assert "Traceback" not in printed


@pytest.mark.embedded
@pytest.mark.trial
def test_without_a_server_the_session_opens_the_data_folder_and_leaves_logging_alone(settings, tmp_path):
    with harness.running(settings) as casemill:
        casemill.api.post("/v1/cases", CASES)
        casemill.api.post("/v1/snapshots", {"alias": "regression"})
    project = Project(tmp_path / "project", {"CASEMILL_DATA_DIR": str(settings.data_dir)})
    body = "case.replay(answer); import logging; assert not logging.root.handlers[0].formatter._fmt.startswith('%(asc')"
    project.mark(("'regression'", body))
    code, outcomes, printed = project.pytest()
    assert (code, len(outcomes)) == (0, 3), printed
    code, _, printed = project.pytest("-n", "1")
    assert (code, "Several workers need a server" in printed) == (1, True)
