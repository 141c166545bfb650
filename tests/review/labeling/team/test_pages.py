import pytest

from tests.support.browser import console_page
from tests.support.labeling import draw, send_labels, task_of


@pytest.mark.trial
def test_a_lead_edits_the_guideline_settles_a_task_anchors_it_and_makes_a_queue(casemill):
    [risky] = draw(casemill, ["risky"], signals=("complaint",), language="zh")
    send_labels(casemill, (risky, "fail", "lead"))

    with console_page(casemill, "lead", "curator") as page:

        def press(name):
            with page.expect_navigation():
                page.get_by_role("button", name=name).click()

        page.goto("/labeling/guideline?edit=true")
        page.get_by_label("Failure codes").fill("语气不当：生硬，<b>冷淡</b>\nToo long")
        casemill.cli("team", "edit-guideline", "--code", "late")
        press("Save as a new version")
        assert "Read version 1-r2" in page.get_by_role("alert").inner_text()
        press("Save as a new version")
        assert page.locator("ins").all_inner_texts() == ["语气不当: 生硬，<b>冷淡</b>", "too_long"]

        page.goto("/labeling/queue")
        page.get_by_role("link", name="accept the first label").click()
        page.get_by_text("It is high-risk (complaint)").wait_for()
        press("Settle the ticked tasks")
        assert task_of(casemill, risky)["state"] == "accepted"

        page.goto("/labeling/labelers")
        page.get_by_role("link", name="Choose from the accepted tasks").click()
        press("Make an anchor")
        page.get_by_role("link", name="Labelers").click()
        press("Retire")
        assert [anchor["state"] for anchor in casemill.api.rows("/v1/anchors")] == ["retired"]

        page.goto("/labeling/queues")
        for label, typed in ("Name", "中文 #1?"), ("Conditions", "langauge=zh"), ("People", "Li，Wei\n"):
            page.get_by_label(label).first.fill(typed)
        press("Save the queue")
        assert "you may mean language" in page.get_by_role("alert").inner_text()
        page.get_by_label("Conditions").fill("language=zh")
        press("Save the queue")
        assert next(casemill.api.rows("/v1/queues"))["people"] == ["li", "wei"]
        page.get_by_role("link", name="Change 中文").click()
        press("Remove it")
        assert [queue["name"] for queue in casemill.api.rows("/v1/queues")] == ["rest"]
