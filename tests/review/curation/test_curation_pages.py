import pytest

from tests.support.browser import console_page
from tests.support.cases import PUZZLE, REWORDED_PUZZLE, add_corpus, listed, write_cases, written

MARKUP = " <img src=x>"


@pytest.mark.trial
def test_a_curator_reviews_a_match_by_keyboard_and_freezes_a_snapshot(casemill):
    with console_page(casemill, "kim", "curator") as page:
        page.goto("/cases")
        assert "No cases yet" in page.inner_text("main")
        add_corpus(casemill, [PUZZLE + MARKUP])
        write_cases(casemill, written("puzzle", REWORDED_PUZZLE + MARKUP))
        page.reload()
        page.get_by_text("Start reviewing").press("Enter")
        page.wait_for_selector("input[name=reason]:focus")
        ours, theirs = page.locator(".pair p").all_inner_texts()
        assert (ours, "half as many" in theirs) == (REWORDED_PUZZLE + MARKUP, True)
        assert page.locator("main img").count() == 0
        page.keyboard.type("Another problem")
        for key in ("Enter", "Tab", "Enter"):
            page.keyboard.press(key)
        page.wait_for_url("**/cases")
        assert listed(casemill)["puzzle"]["reason"] == "Another problem"
        page.goto("/snapshots")
        page.get_by_label("Name (alias)").fill("regression")
        page.keyboard.press("Enter")
        page.wait_for_url("**/snapshots/snap_*")
        assert page.inner_text("h1") == "regression"
