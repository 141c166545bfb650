"""Follows docs/tutorial.md: its commands in a shell, and its clicks in Chromium."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import signed_in_page
from tests.support.manual import ROOT, blocks, prose
from tests.support.tools import wait_until

PAGE = ROOT / "docs/tutorial.md"
EXAMPLE = "examples/support-agent"
_INSTALLED = "make install\n", "source .venv/bin/activate\n"
"""The tests run in that environment already."""


class Tutorial:
    """Takes the page's shell blocks in order, and expects the output that the page shows under each."""

    def __init__(self, clone):
        self._clone, self.pasted = clone, ""
        self.unread = re.findall(
            r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", PAGE.read_text(), re.DOTALL | re.MULTILINE
        )
        ours = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("CASEMILL_DATA", "SHOP_"))
        }
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self._environment = ours | {"PATH": path, "CASEMILL_INGEST_GRPC_PORT": "0"}

    def _next(self):
        typed, shown = self.unread.pop(0)
        return "".join(line for line in typed.splitlines(keepends=True) if line not in _INSTALLED), shown

    def _shell(self, typed, **streams):
        return subprocess.Popen(
            ["bash", "-ec", typed], cwd=self._clone, env=self._environment, text=True, **streams
        )

    @contextmanager
    def first_terminal(self):
        """Gives the sign-in link."""
        (typed, shown), log = self._next(), self._clone / "first-terminal.log"
        typed = typed.replace("casemill serve", "exec casemill serve --port 0")
        with log.open("w") as output, self._shell(typed, stdout=output, stderr=output) as server:
            try:
                wait_until(lambda: "signin" in log.read_text() or server.poll() is not None, "the link", 300)
                assert_shows(log.read_text(), shown)
                yield re.search(r"http\S+/signin\S+", log.read_text())[0]
            finally:
                server.kill()

    def open_second_terminal(self, exports):
        self.pasted = f"{self._next()[0]}{exports}\n"

    def type(self, exit_code=0):
        typed, shown = self._next()
        with self._shell(self.pasted + typed, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as shell:
            printed = shell.stdout.read()
        assert shell.returncode == exit_code, printed
        assert_shows(printed, shown)


def assert_shows(printed, shown):
    """Each line in order, where `…` is anything."""
    parts = (r"\s+".join(map(re.escape, part.split())) for part in re.split("[…\n]", shown))
    assert re.search(".*".join(filter(None, parts)), printed, re.DOTALL), f"{printed}\nlacks\n{shown}"


def named(words):
    """The page must tell the reader of each thing that the test clicks."""
    assert f"**{words}**" in " ".join(prose(PAGE).split())
    return words


def choose(page, button):
    with page.expect_navigation():
        page.get_by_role("button", name=named(button)).click()


def reload_until(page, locator):
    wait_until(lambda: locator.count() or (page.reload() and False), str(locator), 120)
    return locator


def find_it(page):
    page.get_by_role("link", name=named("Requests"), exact=True).click()
    page.wait_for_url("**/requests*")
    reload_until(page, page.get_by_role("link", name="kettle"))
    page.locator("#facets section", has_text=named("Feedback")).get_by_title(f"Only {named('bad')}").click()
    page.wait_for_url(re.compile("feedback"))
    openings = page.locator("a.opening")
    expect(openings.first).to_contain_text("kettle")
    assert 1 < openings.count() < 20
    with page.expect_navigation():
        openings.first.click()
    expect(page.locator("#feedback")).to_contain_text("Your website says 30 days!")
    assert not re.search("priya|raman", page.content(), re.IGNORECASE)


def see_the_cause(page):
    steps = page.locator("#steps .step:is(.model_call, .tool_call)")
    shown = ["triage", "transfer_to_billing", "billing", "get_order", "billing"]
    expect(steps).to_contain_text(shown)
    expect(steps.last.locator(".cost")).to_contain_text("$")
    page.get_by_text(named("billing continues with another prompt")).click()
    [quoted] = re.findall(r"^> (.*)", prose(PAGE), re.MULTILINE)
    expect(page.locator("#conversation").get_by_text(quoted)).to_be_visible()


def label_it(page):
    choose(page, "Label it")
    page.get_by_role("radio", name=named("Fail")).check()
    page.get_by_role("group", name="issue_refund").get_by_role("button", name=named("Must call")).click()
    choose(page, "Submit")
    reload_until(page, page.get_by_role("link", name=named("Open its case"))).click()
    page.wait_for_url("**/cases/*")
    reload_until(page, page.locator(".badge", has_text=named("accepted")))


def add_the_release(page):
    page.get_by_role("link", name=named("Releases"), exact=True).click()
    form = page.locator("form", has_text=named("Add a release"))
    form.get_by_role("textbox", name=named("Name"), exact=True).fill("v2")
    form.get_by_label(named("Prompt version in live traffic")).fill("v2")
    reports = form.get_by_label(named("Report"))
    reports.select_option(reports.locator("option", has_text="PASS").get_attribute("value"))
    form.get_by_label(named("Reason")).fill("Refunds for 30 days")
    choose(page, "Add as a candidate")


def move_on(page, to):
    page.get_by_label(named("Reason")).fill("It is ready")
    choose(page, "Move")
    expect(page.locator("h1")).to_contain_text(to)


@pytest.mark.trial
def test_a_thumbs_down_becomes_a_failing_test_then_a_green_run_and_a_promoted_canary(tmp_path):
    left_by_a_reader = shutil.ignore_patterns(".casemill", "v2.txt")
    shutil.copytree(ROOT / EXAMPLE, tmp_path / EXAMPLE, ignore=left_by_a_reader)
    tutorial = Tutorial(tmp_path)
    with tutorial.first_terminal() as link, signed_in_page(link) as page:
        choose(page, "Make its token")
        tutorial.open_second_terminal(page.locator("pre", has_text="OTEL_EXPORTER").inner_text())
        tutorial.type()  # the thumbs-down
        find_it(page)
        see_the_cause(page)
        label_it(page)
        tutorial.type()  # the snapshot
        tutorial.type(exit_code=1)
        tutorial.type()  # the fix
        add_the_release(page)
        move_on(page, "staged")
        move_on(page, "canary")
        tutorial.type()
        tutorial.type()
        page.reload()
        expect(page.get_by_role("row", name="rating")).to_contain_text(named("better"))
        move_on(page, "production")
    assert not tutorial.unread


def test_the_code_on_the_page_is_that_of_the_example():
    code = "".join(path.read_text() for path in (ROOT / EXAMPLE).glob("*.py"))
    assert [block for block in blocks(PAGE, "python") if block not in code] == []
    assert blocks(PAGE, "python")
