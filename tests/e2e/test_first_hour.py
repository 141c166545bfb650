"""A newcomer installs Casemill outside the checkout, runs the demo, and types every command in the docs."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from casemill.demo import assistant, judge
from casemill.demo.engine import scripted_engine
from casemill.platform.settings.settings import Settings
from tests.e2e.whole_console import assert_console_is_whole
from tests.support.deployment import Embedded
from tests.support.harness import Clock, Harness
from tests.support.manual import PAGES, ROOT, commands
from tests.support.reader import NOT_TYPED, Reader, write_traffic

pytestmark = pytest.mark.trial

UV = Path(sys.executable).with_name("uv")
VERDICTS = {0, 1, 3}


def respond(request):
    return judge.respond(request) if "response_format" in request else assistant.respond(request["messages"])


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with a repository of the working tree, and an environment without the development tools."""
    home = tmp_path_factory.mktemp("home")
    for name in ("services", "contracts"):
        shutil.copytree(ROOT / name, home / "source" / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, home / "source")
    git = partial(run, "git", "-c", "user.name=test", "-c", "user.email=test@localhost", cwd=home / "source")
    git("init"), git("add", "--all"), git("commit", "--no-gpg-sign", "--message", "Copy")
    run(UV, "venv", "--python", sys.executable, "venv", cwd=home)
    return home


def install(home, what):
    """Returns the files that the package put in place.

    It takes the newest dependencies that the package allows, as pip does: the lock file would hide them.
    """
    run(UV, "pip", "install", "--python", "venv", "--reinstall-package", "casemill", what, cwd=home)
    (record,) = home.glob("venv/lib/*/site-packages/casemill-*/RECORD")
    return {line for line in record.read_text().splitlines() if ".dist-info/" not in line}


@pytest.fixture(scope="module")
def from_wheel(home):
    run(UV, "build", "--wheel", "--out-dir", "dist", "source", cwd=home)
    return install(home, next(home.glob("dist/*.whl")))


@pytest.fixture(scope="module")
def demo(home, from_wheel):
    return " ".join(run(home / "venv/bin/casemill", "demo", cwd=home).split())


def test_a_git_url_installs_the_same_files_as_the_wheel_and_they_import_and_erase(home, from_wheel):
    assert install(home, f"git+{(home / 'source').as_uri()}") == from_wheel
    write_traffic(home / "few.jsonl", 5, seed=2)

    def casemill(*arguments):
        printed = run("venv/bin/casemill", *arguments, "--json", cwd=home)
        return [json.loads(line) for line in printed.splitlines()]

    assert casemill("run", "few.jsonl")[0]["requests"] == 5
    first, *others = (row["request_id"] for row in casemill("requests", "list"))
    (receipt,) = casemill("erase", "--request", first, "--yes")
    assert (receipt["state"], receipt["requests"]) == ("erased", 1)
    assert [row["request_id"] for row in casemill("requests", "list")] == others


def test_the_demo_follows_a_thumbs_down_to_a_promoted_canary(demo):
    assert re.search(r"Of [1-9]\d+ names.* planted in the samples, 0 are left", demo)
    assert re.search(r"most thumbs-downs: \d+ for “[^”]*refund", demo)
    assert re.search(r"triage \$[\d.]+ for 3,600 requests, billing \$", demo)
    assert len(re.findall(r"PAGE .*?outlet", demo)) == 1
    assert re.search(r"triage called transfer_to_billing, then billing called get_order.* last 14 days", demo)
    figures = re.search(r"Ratings say (\S+)% .*?interval: (\S+)% to \S+ The truth is (\S+)%", demo)
    ratings, low, truth = map(float, figures.groups())
    assert ratings < min(low, truth)
    assert "We leaked 12 more into training data, and 12 of those were kept out" in demo
    verdicts = re.findall(r"(FAIL|PASS) (\S+), .*?Ours (\w+)", demo)
    assert verdicts == [("FAIL", "v1", "fails"), ("FAIL", "v2-hasty", "passes"), ("PASS", "v2", "passes")]
    assert "PROMOTE" in demo


def test_every_role_can_follow_all_that_the_console_offers_and_every_page_fits_a_phone(home, demo, tmp_path):
    shutil.copytree(home / ".casemill-demo", tmp_path / "data", symlinks=True)
    with ExitStack() as stack:
        casemill = Harness(stack, Settings(data_dir=tmp_path / "data"), Clock(), serving=False)
        assert_console_is_whole(casemill)


def test_every_command_in_the_docs_works_on_the_demo(home, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{home / 'venv/bin'}:{os.environ['PATH']}")
    monkeypatch.setattr(sys, "executable", str(home / "venv/bin/python"))  # the server is the installed one
    data = home / ".casemill-demo"
    with (
        Embedded(tmp_path / "server", {"CASEMILL_KEY": (data / "redaction.key").read_text()}, data) as served,
        scripted_engine(respond) as engine,
    ):
        reader, failures = Reader(served, engine), []
        pages = [page for page in PAGES if page.name != "tutorial.md"]  # test_tutorial.py follows that
        typed = [each for page in pages for each in commands(page) if not each.startswith(tuple(NOT_TYPED))]
        for command in typed:
            code, printed = reader.type(command)
            if code not in (VERDICTS if re.search(r"\bgate\b", command) else {0}):
                failures.append(f"$ {command}\n{printed}")
    assert len(typed) > 30
    assert not failures, "\n".join(failures)
