import pytest

from casemill.traffic.redaction.tables.samples import Withdrawal
from tests.support.browser import console_page
from tests.support.rows import chat, conversation_row, request_row
from tests.support.sampled_traffic import draws, label

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.trial
def test_sample_now_leads_by_keyboard_to_a_conversation_and_its_labels_to_quality(casemill):
    with console_page(casemill, role="curator") as page:
        for path, words in (("/quality", "No samples have been drawn"), ("/samples", "No samples yet")):
            page.goto(path)
            assert words in page.inner_text("main")
        rows = [request_row(f"r{n}", model=MARKUP) for n in range(3)]
        casemill.commit([*rows, *(conversation_row(row, chat(answer=f"订单 {MARKUP}")) for row in rows)])

        page.get_by_role("button", name="Sample now").press("Enter")
        page.get_by_role("heading", name="was sampled (before its end)").wait_for()
        casemill.settle()
        page.locator("td", has=page.get_by_text("r1", exact=True)).get_by_role("link").press("Enter")

        assert page.inner_text(".answer .text") == f"订单 {MARKUP}"
        reads = casemill.api.rows("/v1/audit", action="sample.read")
        assert [read["subject"] for read in reads] == [rows[1].sample_id]
        label(casemill, draws(casemill), lambda id_: id_ != "r0", source="simulated")
        page.goto("/quality")
        for words in ("66.7%", "too few", "simulated labels, which were not given by people", MARKUP):
            assert words in page.inner_text("main")


def test_forms_draw_and_add_and_only_text_readers_see_text_that_is_not_withdrawn(casemill):
    rows = [request_row("slow", latency_ms=9000), request_row("quick", latency_ms=1)]
    casemill.commit([*rows, *map(conversation_row, rows)])
    viewer, path = casemill.as_role("viewer").http, f"/samples/{rows[1].sample_id}"

    def submit(form, **fields):
        return casemill.http.post(f"/samples/{form}", data=fields, follow_redirects=True)

    assert rows[0].sample_id in submit("draw", where="latency_ms>3000, app=shop", count=5).text
    assert "No request matches" in submit("draw", where="latency_ms>3000", count=5).text
    assert "FIELD=VALUE" in submit("draw", where="slow ones", count=5).text
    assert "No request has this id" in submit("add", request_id="nope").text
    assert "It ships tomorrow." in submit("add", request_id=" quick ").text
    assert (viewer.get("/samples").status_code, viewer.get(path).status_code) == (200, 403)
    casemill.commit([Withdrawal(sample_id=rows[1].sample_id, by="ann", at=casemill.clock())])
    withdrawn = casemill.http.get(path).text
    assert "was withdrawn" in withdrawn
    assert "It ships tomorrow." not in withdrawn
    assert casemill.http.get("/samples/smp_unknown").status_code == 404
