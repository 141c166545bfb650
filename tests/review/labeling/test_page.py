import json

import pytest
from playwright.sync_api import expect

from casemill.platform.web import api
from casemill.platform.web.auth import SESSION_COOKIE
from casemill.review.labeling.tables.labels import accepted_labels
from casemill_contracts.api.labels import Label
from casemill_contracts.chat import Conversation
from tests.support.browser import console_page
from tests.support.labeling import draw, send_labels, task_of
from tests.support.rows import chat
from tests.support.tools import wait_until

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
        press(page, "Escape", "r")
        page.keyboard.type("find_order")
        press(page, "Tab", "t", "Tab")
        page.keyboard.type("{broken")
        press(page, "Control+Enter")
        expect(page.get_by_role("alert")).to_have_text("A tool's arguments must be JSON.")
        press(page, "Control+a")
        page.keyboard.type('{"order": 7}')
        press(page, "Escape", "x")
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


@pytest.mark.trial
def test_a_curator_takes_one_answer_whole_and_later_corrects_it(casemill):
    (sample,) = draw(casemill, ["a"], conversation=CONVERSATION)
    checks = {"forbidden": [{"type": "regex", "pattern": "取消"}], "outcomes": ["answer"]}
    said = {"note": MARKUP, "must_say": MARKUP, "corrected_answer": "已发货。", "checks": checks}
    send_labels(casemill, (sample, "pass", "ada"), (sample, "fail", MARKUP, said))

    with console_page(casemill, "cy", "curator") as page:
        page.goto("/labeling/queue")
        assert "Agreement between independent labels" in page.inner_text("main")
        with page.expect_navigation():
            page.locator("tbody a").first.press("Enter")
        assert MARKUP in page.inner_text("main")
        assert page.locator("main img, main script").count() == 0
        page.get_by_role("button", name="Start from it").last.click()
        expect(page.locator("[name=corrected_answer]")).to_have_value("已发货。")
        page.get_by_role("button", name="Take this answer").last.click()
        page.get_by_text("No task is in this state").wait_for()

        page.goto(f"/labeling/tasks/{sample}")
        with page.expect_event("load"):
            page.get_by_role("link", name="Correct the label").click()
        press_and_move_on(page, "c", "Enter")
        assert "the label was corrected" in page.inner_text("main")

    _, given, taken, corrected = (Label(**each).judgement() for each in task_of(casemill, sample)["labels"])
    assert (taken, corrected) == (given, given.model_copy(update={"critical": True}))
    label, agreement = accepted_labels(casemill.store, [sample])[sample]
    assert (label.annotator, label.revision, agreement) == ("cy", 2, "adjudicated")


@pytest.mark.trial
def test_a_draft_outlasts_a_reload_a_skip_and_its_lease_but_not_its_task_or_its_reader(installation):
    line = "Pass only if every price and address in the answer matches what the tools gave back."
    codes = [f"code_{letter}" for letter in "abcdefghijkl"]
    casemill = installation.start(guideline="\n".join(f"{n}. {line}" for n in range(1, 17)), codes=codes)
    offering = CONVERSATION.model_copy(update={"tools": ({"function": {"name": "track_parcel"}},)})
    marked, passed, withdrawn, last = draw(casemill, list("abcd"), conversation=offering)

    def stored():
        return page.evaluate("JSON.stringify(sessionStorage)")

    def write(key, text):
        press(page, key)
        page.keyboard.type(text)
        press(page, "Escape")

    with console_page(casemill, "ada", "labeler") as page:
        page.set_viewport_size({"width": 1280, "height": 800})
        press_and_move_on(page, "Enter")
        for part in ("#guideline p:last-child", "#subject .answer", "#judgement .primary"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)

        write("r", "trust the tracker")
        press(page, "m", "m", "Shift+M", "0")
        page.keyboard.type("DE K\n")
        page.locator(".call").get_by_role("button", name="Must call").click()
        page.locator(".call").get_by_role("button", name="Must not call").click()
        page.get_by_role("group", name="track_parcel").get_by_role("button", name="Must call").click()
        page.reload()
        press_and_move_on(page, "s")
        expect(page.locator(".check")).to_have_count(0)
        press_and_move_on(page, "u")
        assert task_of(casemill, passed)["state"] == "created"
        installation.clock.advance(minutes=16)
        page.reload()
        assert "no longer reserved for you" in page.inner_text("main")
        press_and_move_on(page, "Enter")

        write("a", "Second thoughts")
        press(page, "p")
        expect(page.get_by_role("status")).to_contain_text("A corrected answer is saved only with Fail")
        press_and_move_on(page, "Enter")

        write("n", "first draft")
        press_and_move_on(page, "s")
        write("n", "second draft")
        assert "first draft" in stored()
        casemill.api.post(f"/v1/tasks/{withdrawn}/privacy-flag")
        page.reload()
        wait_until(lambda: "first draft" not in stored(), "the withdrawn task's draft to go")
        expect(page.locator("[name=note]")).to_have_value("second draft")

        press_and_move_on(page, "s")
        page.goto("/labeling")
        assert "One task that you skipped" in page.inner_text("main")
        press_and_move_on(page, "u")
        press_and_move_on(page, "q")
        assert "second draft" in stored()
        page.context.add_cookies(
            [
                {
                    "name": SESSION_COOKIE,
                    "value": casemill.token_for("bo", "labeler"),
                    "url": page.url.rpartition("/")[0],
                }
            ]
        )
        page.reload()
        press_and_move_on(page, "Enter")
        assert page.get_attribute("#subject", "data-task") == task_of(casemill, last)["task_id"]
        assert "second draft" not in stored() + page.input_value("[name=note]")
        write("n", "third draft")
        page.get_by_role("button", name="Menu").click()
        with page.expect_event("load"):
            page.get_by_role("button", name="Sign out").click()
        assert "draft" not in stored()

    label = accepted_labels(casemill.store, [marked])[marked].label
    assert (label.label, label.wrong_at, label.codes) == ("fail", 2, ("code_k",))
    phrase, must_call, must_not_call = label.checks.checks
    assert (phrase.text, must_call.name) == ("trust the tracker", "track_parcel")
    assert (label.checks.forbidden, must_not_call.name) == ((must_not_call,), "find_order")
    assert verdicts(casemill, [passed]) == [[("pass", "")]]


def verdicts(casemill, samples):
    labels = (task_of(casemill, sample)["labels"] for sample in samples)
    return [[(label["label"], label["corrected_answer"]) for label in each] for each in labels]


def arrive(page, script):
    """Playwright does not follow a page out of the back-forward cache, so wait for a new document."""
    with page.expect_event("load"):
        page.evaluate(script)


@pytest.mark.trial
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
        expect(page.get_by_role("alert")).to_contain_text("a different label", timeout=60_000)
        page.reload()
        assert "Question b" in page.inner_text("main")
        press_and_move_on(page, "Enter")

        press(page, "f")
        press_and_move_on(page, "s")
        page.goto(address)
        assert "Question c" not in page.inner_text("main")

    assert verdicts(casemill, samples) == [[("fail", "It has shipped")], [("pass", "")], []]


def test_a_changed_guideline_is_pointed_out_and_costs_no_draft_its_code(installation):
    casemill = installation.start(guideline="Be kind.", codes=["rude", "tone"])
    first, drafted, third = draw(casemill, list("abc"))
    edit = {"based_on": "1", "text": "Be kind.\nNever guess.", "codes": ["guess", "rude"]}

    with console_page(casemill, "ada", "labeler") as page:
        press_and_move_on(page, "Enter")
        press_and_move_on(page, "f", "r", *"sorry", "Control+Enter")
        expect(page.locator("#guideline mark")).to_have_count(0)
        casemill.api.post("/v1/guidelines", edit)
        press_and_move_on(page, "2", "s")
        expect(page.locator("#guideline [role=status]")).to_contain_text("different shortcut keys")
        expect(page.locator("#guideline mark")).to_have_text(["Never guess."])
        expect(page.locator("#codes .new")).to_have_text(["guess"])

        press_and_move_on(page, "u")
        expect(page.get_by_role("link", name="Back to the last one")).to_be_visible()
        press_and_move_on(page, "n", *"short", "Control+Enter")
        expect(page.locator("#guideline mark")).to_have_count(0)
        press_and_move_on(page, "p", "Enter")

    with console_page(casemill, "cy", "curator") as page:
        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(f"/labeling/tasks/{first}?correct=true")
        expect(page.locator("#judgement .primary")).to_be_in_viewport(ratio=1)
        assert '"type"' not in page.inner_text(".opinions")
        press(page, "p")
        expect(page.get_by_text("written for a failure")).to_be_visible()
        expect(page.locator("#judgement .primary")).to_be_in_viewport(ratio=1)

    assert [task_of(casemill, each)["labels"][0]["codes"] for each in (drafted, third)] == [["tone"], []]
