import pytest

from casemill.lib.errors import Forbidden, Unauthenticated
from tests.support.browser import console_page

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


def test_a_link_signs_in_once_and_is_no_token(casemill):
    link = casemill.cli("token", "link", "ada", "--role", "admin").out.strip()
    assert casemill.client(link.partition("code=")[2]).get("/v1/tokens").status_code == 401
    browser = casemill.client()
    assert browser.get(link + "&next=//elsewhere.example").headers["location"] == "/"
    assert browser.get("/v1/tokens").status_code == 200
    assert casemill.client().get(link).status_code == 401


def test_a_session_is_not_usable_from_another_site_or_after_signing_out(casemill):
    browser = casemill.client()
    browser.post("/signin", data={"token": casemill.token_for("ada", "admin")}, headers=SAME_SITE)
    session = browser.cookies["casemill_session"]
    for headers in ({}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "http://127.0.0.1:1"}):
        assert browser.post("/v1/settle", headers=headers).status_code == 403
    assert browser.post("/signout", headers=SAME_SITE).status_code == 303
    assert casemill.client(session).post("/v1/settle").status_code == 401


def test_pages_answer_only_under_known_host_names(casemill):
    assert casemill.http.get("/signin", headers={"Host": "rebound.example"}).status_code == 421
    assert "default-src 'self'" in casemill.http.get("/signin").headers["content-security-policy"]


def test_signing_in_and_out_in_a_browser(casemill):
    with console_page(casemill, "ada") as page:
        page.get_by_role("button", name="Sign out").click()
        page.get_by_label("Token").fill(casemill.token_for("bo", "curator"))
        page.keyboard.press("Enter")
        assert page.locator(".who strong").inner_text() == "bo"
