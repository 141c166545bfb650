import re

import pytest

from casemill.lib.errors import Forbidden, Unauthenticated
from tests.support.browser import console_page
from tests.support.crawl import Parsed
from tests.support.harness import run_cli

SAME_SITE = {"Sec-Fetch-Site": "same-origin"}


def test_a_token_works_for_its_role_until_it_is_revoked(casemill):
    viewer = casemill.as_role("viewer", "vee")
    viewer.settle()
    with pytest.raises(Forbidden, match="needs the role admin"):
        list(viewer.rows("/v1/tokens"))
    assert casemill.cli("token", "revoke", "vee").code == 0
    with pytest.raises(Unauthenticated):
        viewer.settle()
    assert [row["action"] for row in casemill.cli("audit", "--json").rows] == ["token.create", "token.revoke"]


def test_a_token_is_printed_alone_stored_hashed_and_expires(casemill):
    token = casemill.cli("token", "create", "app", "--role", "ingest", "--expires", "1h").out.removesuffix(
        "\n"
    )
    assert token not in casemill.everything_stored()
    assert casemill.client(token).post("/v1/settle").status_code == 200
    casemill.clock.advance(hours=2)
    assert casemill.client(token).post("/v1/settle").status_code == 401


def test_a_link_is_spent_only_by_its_confirmation_and_leads_on_to_the_address_that_was_wanted(casemill):
    link = casemill.cli("token", "link", "ada", "--role", "admin").out.strip()
    code, browser, wanted = link.partition("code=")[2], casemill.client(), "/samples?since=24h&signal=a+%26+b"
    assert casemill.client(code).get("/v1/tokens").status_code == 401
    preview = casemill.client()
    assert [preview.request(method, link).status_code for method in ("GET", "HEAD")] == [200, 200]
    assert not preview.cookies
    assert browser.post("/signin", data={"code": code}).status_code == 403

    browser.get(wanted, follow_redirects=True)
    [form] = Parsed(link, browser.get(link).text).forms
    assert browser.post("/signin", data=dict(form.fields), headers=SAME_SITE).headers["location"] == wanted
    assert browser.get("/v1/tokens").status_code == 200
    assert casemill.client().get(link).status_code == 401
    assert preview.post("/signin", data={"code": code}, headers=SAME_SITE).status_code == 401

    token = casemill.token_for("bo", "viewer")
    for elsewhere in (
        "//elsewhere.example",
        "/\\elsewhere.example",
        "/\t/elsewhere.example",
        "https://elsewhere.example",
    ):
        reply = preview.post("/signin", data={"token": token, "next": elsewhere}, headers=SAME_SITE)
        assert reply.headers["location"] == "/"


def test_a_session_is_not_usable_from_another_site_or_after_signing_out(casemill):
    browser = casemill.client()
    browser.post("/signin", data={"token": casemill.token_for("ada", "admin")}, headers=SAME_SITE)
    session = browser.cookies["casemill_session"]
    for headers in ({}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "http://127.0.0.1:1"}):
        assert browser.post("/v1/settle", headers=headers).status_code == 403
    assert browser.post("/signout", data={"anyway": True}, headers=SAME_SITE).status_code == 303
    assert casemill.client(session).post("/v1/settle").status_code == 401


def test_pages_answer_only_under_known_host_names(casemill):
    assert casemill.http.get("/signin", headers={"Host": "rebound.example"}).status_code == 421
    assert "default-src 'self'" in casemill.http.get("/signin").headers["content-security-policy"]


def test_a_command_says_when_it_creates_a_data_folder(tmp_path):
    first, second = (run_cli("token", "list", env={"CASEMILL_DATA_DIR": str(tmp_path / "new")}) for _ in "12")
    assert f"Created the data folder {tmp_path / 'new'}." in first.err
    assert "Created" not in first.out + second.err


@pytest.mark.trial
def test_the_first_admin_connects_an_application_invites_and_revokes_and_is_not_locked_out(casemill):
    def names():
        return [(row["name"], row["role"], row["tenants"]) for row in casemill.api.rows("/v1/tokens")]

    with console_page(casemill, "ada") as page:
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Make its token").click()
        token = re.search(r"Bearer%20(cm_[\w-]+)", page.locator("#secret").inner_text())[1]
        page.get_by_label("Name of the application").fill("half typed")
        assert casemill.client(casemill.token[:-1]).post("/v1/requests", json={}).status_code == 401
        page.locator("#refused-tokens").wait_for()
        assert page.get_by_label("Name of the application").input_value() == "half typed"
        record = {"messages": [{"role": "user", "content": "Hello"}]}
        assert casemill.client(token).post("/v1/requests", json=record).status_code == 200
        page.get_by_text("Pass rate").wait_for()
        assert token in page.content()
        page.reload()
        assert token not in page.content()
        assert names() == [("ada", "admin", []), ("my-app", "ingest", [])]

        page.get_by_role("link", name="People").click()
        invite = page.locator("form[action='/people/links']")
        invite.get_by_label("Name").fill("bo")
        invite.get_by_label("Role").select_option("admin")
        invite.get_by_label("Tenants").fill("Acme, Inc.\n\n</textarea>")
        invite.get_by_role("button").click()
        assert "cannot be limited to tenants" in invite.get_by_role("alert").inner_text()
        assert invite.get_by_label("Role").input_value() == "admin"
        invite.get_by_label("Role").select_option("curator")
        invite.get_by_role("button").click()
        assert "/signin?code=cm_" in page.locator("#secret").inner_text()
        assert names()[-1] == ("bo", "curator", ["Acme, Inc.", "</textarea>"])

        page.get_by_label("Revoke ada").click()
        assert "only admin" in page.locator("tr", has_text="ada").get_by_role("alert").inner_text()
        with page.expect_navigation():
            page.get_by_label("Revoke my-app").click()
        assert casemill.client(token).post("/v1/requests", json=record).status_code == 401
        page.get_by_role("button", name="Sign out").click()
        page.get_by_role("button", name="Sign out anyway").click()
        page.get_by_label("Token").fill(casemill.token_for("cy", "curator"))
        page.keyboard.press("Enter")
        assert page.locator(".who strong").inner_text() == "cy"
