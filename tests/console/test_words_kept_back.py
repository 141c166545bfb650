"""Text that someone may not read, or may read no longer."""

from playwright.sync_api import expect

from tests.console.test_request_page import keys_of, words
from tests.support.browser import console_page
from tests.support.incident import session

QUOTE = "she wrote that the parcel was wet"


def test_a_viewer_gets_no_reason_that_a_curator_typed(casemill):
    api, viewer = casemill.api, casemill.as_role("viewer").http
    api.post("/v1/requests", session("a", 1))
    casemill.settle()
    api.post("/v1/request-actions", {"action": "case", "trace_keys": list(keys_of(casemill).values())})
    [case] = api.rows("/v1/cases")
    label = {"sample_id": case["sample_id"], "label": "pass", "note": QUOTE}
    api.post("/v1/labels", {"rows": [label | {"annotator": name} for name in ("x", "y")]})
    casemill.settle()
    own = f"/v1/cases/{case['case_id']}/decisions"
    api.post("/v1/snapshots", {"alias": "set", "holdout": 1})
    api.post("/v1/snapshots/set/marks", {"kind": "opened", "reason": QUOTE})
    api.post(own, {"action": "reject", "reason": QUOTE})
    api.post(own, {"action": "recheck"})  # the checks repeat the reason as their own
    for path in ("/v1/cases", "/v1/snapshots/set/health", "/snapshots/set"):
        assert QUOTE in casemill.http.get(path).text
        assert "shown to those who may read text" in viewer.get(path).text
        assert QUOTE not in viewer.get(path).text
    for path in (f"/v1/lineage?id={case['case_id']}", "/v1/tasks", "/v1/snapshots", "/requests/a-1"):
        assert QUOTE not in words(viewer.get(path))
    casemill.cli("requests", "flag", "a-1", "--yes")
    assert QUOTE not in casemill.http.get("/v1/cases").text


def test_an_open_task_leaves_the_screen_once_it_is_withdrawn_or_access_ends(casemill):
    casemill.api.post("/v1/requests", [*session("a", 1), *session("b", 1)])
    casemill.settle()
    casemill.api.post(
        "/v1/request-actions", {"action": "queue", "trace_keys": list(keys_of(casemill).values())}
    )
    casemill.settle()
    with console_page(casemill, "Lena", "labeler") as page:
        page.get_by_role("button", name="Start labeling").click()
        first = "a-1" if "question 1 of a" in page.inner_text("#subject") else "b-1"
        page.get_by_label("Pass").check()
        casemill.cli("requests", "flag", first, "--yes")
        page.evaluate("document.getElementById('judgement')?.requestSubmit()")
        page.get_by_text("This conversation is no longer shown").wait_for()
        assert "question 1" not in page.content()
        page.get_by_role("button", name="Go to the next task").click()
        expect(page.locator("#subject")).to_contain_text("question 1", timeout=60_000)

        assert casemill.http.delete("/v1/tokens/Lena").status_code == 200
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        page.get_by_text("You are no longer signed in").wait_for()
        assert "question 1" not in page.content()
