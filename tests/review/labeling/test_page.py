import json

import pytest
from playwright.sync_api import expect

from casemill.platform.web import api
from casemill.review.labeling.tables.labels import accepted_labels
from casemill_contracts.chat import Conversation
from tests.support.browser import console_page
from tests.support.labeling import draw, send_labels, task_of
from tests.support.rows import chat

MARKUP = "<img src=x onerror=\"document.title='taken'\"><script>alert(1)</script></textarea>"
CALL = {"id": "1", "function": {"name": "find_order", "arguments": '{"order": "<b>A-1042</b>"}'}}
CONVERSATION = Conversation(
    messages=[
        {"role": "system", "content": "You are a shop's assistant."},
        {"role": "user", "content": f"我的订单在哪里？{MARKUP}"},
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "1", "content": json.dumps({"status": "已发货"})},
        {"role": "assistant", "content": "您的订单已取消。"},
    ]
)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def press_and_move_on(page, *keys):
    """Keeping a draft in the history counts as a navigation, so wait for a new document."""
    # The browser applies `autofocus` when it first draws a page, which can be after it has loaded.
    page.evaluate("new Promise(requestAnimationFrame)")
    with page.expect_event("load"):
        press(page, *keys)


def test_a_labeler_works_through_the_queue_by_keyboard_alone(casemill):
    failed, passed, skipped, leaked = draw(
        casemill, list("abcd"), conversation=CONVERSATION, stratum="secret_stratum", signals=("complaint",)
    )
    send_labels(casemill, (failed, "fail", "other person", {"critical": True, "note": "secret opinion"}))

    with console_page(casemill, "Ada", "labeler") as page:
        expect(page.get_by_role("button", name="Start labeling")).to_be_focused(timeout=60_000)
        press_and_move_on(page, "Enter")
        shown = page.inner_text("main")
        assert all(
            text in shown
            for text in (f"我的订单在哪里？{MARKUP}", '"status": "已发货"', "find_order", "<b>A-1042</b>")
        )
        assert page.locator("main img, main script, main b").count() == 0
        assert not any(
            word in page.content() for word in ("secret_", "secret opinion", "other person", "complaint")
        )

        assert "a shop's assistant" not in shown
        press(page, "o")
        assert "a shop's assistant" in page.inner_text("main")

        press(page, "1", "a")
        page.keyboard.type("It has shipped, ping 1")
        press(page, "Escape", "r", "t", "Tab")
        page.keyboard.type("find_order")
        press(page, "Tab")
        page.keyboard.type("{broken")
        press(page, "Control+Enter")
        expect(page.get_by_role("alert")).to_have_text("A tool's arguments must be JSON.")
        press(page, "Control+a")
        page.keyboard.type('{"order": 7}')
        press(page, "Escape", "x", "Tab")
        page.keyboard.insert_text("已取消")
        press_and_move_on(page, "Control+Enter")

        press_and_move_on(page, "b")
        press_and_move_on(page, "c", "Enter")  # all else is as it was given

        press_and_move_on(page, "2", "p", "Enter")
        press_and_move_on(page, "s")
        press_and_move_on(page, "!", "Tab", "Tab", "Enter")
        assert "Nothing waits for you" in page.inner_text("main")

    label = accepted_labels(casemill.store, [failed])[failed].label
    assert (label.annotator, label.critical, label.codes) == ("ada", True, ("wrong_answer",))
    assert label.corrected_answer == "It has shipped, ping 1"
    assert (label.checks.required[0].arguments, label.checks.forbidden[0].text) == ({"order": 7}, "已取消")
    assert [(each["label"], each["codes"]) for each in task_of(casemill, passed)["labels"]] == [("pass", [])]
    assert [task_of(casemill, each)["state"] for each in (skipped, leaked)] == ["created", "rejected"]


def test_a_curator_sees_both_labels_and_decides(casemill):
    (sample,) = draw(casemill, ["a"], conversation=CONVERSATION)
    send_labels(
        casemill, (sample, "pass", "ada"), (sample, "fail", MARKUP, {"note": MARKUP, "must_say": MARKUP})
    )

    with console_page(casemill, "cy", "curator") as page:
        page.goto("/labeling/queue")
        assert "Agreement between blind labels" in page.inner_text("main")
        with page.expect_navigation():
            page.locator("tbody a").first.press("Enter")
        assert MARKUP in page.inner_text("main")
        assert page.locator("main img, main script").count() == 0
        press_and_move_on(page, "f", "Enter")
        assert "No task is in this state" in page.inner_text("main")

    label, agreement = accepted_labels(casemill.store, [sample])[sample]
    assert (label.annotator, label.passed, agreement) == ("cy", False, "adjudicated")


def verdicts(casemill, samples):
    labels = (task_of(casemill, sample)["labels"] for sample in samples)
    return [[(label["label"], label["corrected_answer"]) for label in each] for each in labels]


def arrive(page, script):
    """Playwright does not follow a page out of the back-forward cache, so wait for a new document."""
    with page.expect_event("load"):
        page.evaluate(script)


@pytest.mark.parametrize("cached", [False, True], ids=["reloaded", "from the back-forward cache"])
def test_going_back_reloading_or_a_second_tab_never_puts_a_verdict_on_another_task(
    casemill, monkeypatch, cached
):
    samples = [draw(casemill, [name], conversation=chat(f"Question {name}"))[0] for name in "abc"]
    launch = {"ignore_default_args": ["--disable-back-forward-cache"]} if cached else {}
    if cached:  # as browsers do that cache a page in spite of it
        monkeypatch.delitem(api._HEADERS, "Cache-Control")

    with console_page(casemill, "ada", "labeler", **launch) as page:
        press_and_move_on(page, "Enter")
        page.evaluate("addEventListener('pageshow', (event) => (sessionStorage.cached = event.persisted))")
        page.keyboard.press("f")
        page.fill("[name=corrected_answer]", "It has shipped")
        press_and_move_on(page, "Control+Enter")

        arrive(page, "history.back()")
        assert (page.evaluate("sessionStorage.cached") == "true") == cached
        assert "Question a" in page.inner_text("main")
        press_and_move_on(page, "Enter")
        assert verdicts(casemill, samples) == [[("fail", "It has shipped")], [], []]

        address = page.url
        press(page, "f")
        with page.expect_popup() as opened:
            page.evaluate("open(location.href)")
        other = opened.value
        other.wait_for_load_state()
        press_and_move_on(other, "p", "Enter")
        press(page, "Enter")
        expect(page.get_by_role("alert")).to_contain_text("another label", timeout=60_000)
        page.reload()
        assert "Question b" in page.inner_text("main")
        press_and_move_on(page, "Enter")

        press(page, "f")
        press_and_move_on(page, "s")
        page.goto(address)
        assert "Question c" not in page.inner_text("main")

    assert verdicts(casemill, samples) == [[("fail", "It has shipped")], [("pass", "")], []]
