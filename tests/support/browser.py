"""A real Chromium on the console."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@contextmanager
def chromium(**launch):
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_OFFLINE, **launch) as browser,
    ):
        yield browser


@contextmanager
def signed_in_page(link, **launch):
    """A page that has followed a sign-in link. A script error or a policy violation fails the test."""
    problems = []
    with chromium(**launch) as browser:
        page = browser.new_page(
            base_url=link.partition("/signin")[0], viewport={"width": 1360, "height": 900}
        )
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.goto(link)
        with page.expect_navigation():
            page.get_by_role("button", name="Sign in").click()
        yield page
    assert not problems


def console_page(casemill, name="admin", role="admin", **launch):
    return signed_in_page(
        casemill.api.post("/v1/signin-links", {"name": name, "role": role})["url"], **launch
    )
