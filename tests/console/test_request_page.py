import html
import re

import pytest
from playwright.sync_api import expect

from casemill.admin.erasure import retention
from casemill.platform.web.auth import Caller
from casemill.release.replay.public import ResultRow
from casemill.traffic.redaction.public import openings
from casemill_contracts.api.access import Role
from tests.support.browser import console_page
from tests.support.incident import session, timed_out
from tests.support.otlp import TRACE, chat, export, span
from tests.support.rows import request_row


def count(casemill, table):
    return casemill.store.scalar(f"SELECT count() FROM {table}")


def keys_of(casemill):
    return {row["request_id"]: row["trace_key"] for row in casemill.store.query("SELECT * FROM requests")}


def words(reply):
    assert reply.status_code == 200, reply.text
    return " ".join(html.unescape(re.sub("<[^>]+>", "", reply.text)).split())


def act(http, key, action):
    return words(http.post(f"/requests/{key}/actions", data={"action": action}, follow_redirects=True))


@pytest.mark.trial
def test_a_tool_that_timed_out_is_seen_at_once_and_the_request_is_labelled_from_its_page(casemill):
    casemill.api.post("/v1/traces", timed_out(extra_steps=3))
    casemill.settle()
    with console_page(casemill, "Ada", "curator") as page:
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto("/search?q=slow")
        assert "The tool find_order failed after 7.5 s with TimeoutError" in page.inner_text("#cause")
        assert "did not answer Person 1" in page.inner_text("#step")
        said = page.inner_text("#conversation")
        assert "I am Person 1, on Phone 1" in said
        assert "Sorry, Person 1. See help (https://example.com/help)" in said
        assert page.locator("#conversation :is(a, img)").count() == 0
        page.get_by_label("Plain text").check()
        assert "**Sorry**, <PERSON_" in page.inner_text("#conversation")

        page.locator(".step.model_call a").first.click()
        expect(page.locator("#step")).to_contain_text('"temperature": 0.3', timeout=60_000)
        page.get_by_label("Only errors").check()
        assert page.locator(".step[data-step]:visible").count() == 1
        page.get_by_label("Only errors").uncheck()
        page.locator("button.fold").click()
        assert page.locator(".step[data-step]:visible").count() == 1
        assert count(casemill, "samples") == count(casemill, "tasks") == 0

        page.get_by_role("button", name="Label it").click()
        page.get_by_label("Fail").check()
        page.get_by_label("Note").fill("Too slow")
        page.get_by_role("button", name="Require").click()
        page.get_by_label("What to check").fill("sorry")
        page.reload()
        page.goto("/requests")
        page.go_back()
        expect(page.get_by_label("Note")).to_have_value("Too slow", timeout=60_000)
        expect(page.get_by_label("What to check")).to_have_value("sorry")
        page.get_by_role("button", name="Submit").click()
        page.get_by_text("It is labelled.").wait_for()
        assert "fail" in page.inner_text("#labels")
        assert page.get_by_role("button", name="Label it").count() == 0
        assert all(url.startswith(casemill.url) for url in fetched)
    assert [draw["purpose"] for draw in casemill.api.rows("/v1/draws")] == ["manual"]


def test_the_door_keeps_to_roles_tenants_expiry_and_erasure(casemill):
    # Only the second turn shows the word to be a name.
    said = ["Tell vantongeren that it is late.", "Whom?", "My colleague Marguerite Vantongeren called.", "OK"]
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(said)]
    named = {"request_id": "named", "tenant": "acme", "messages": [*messages, *messages[:2]]}
    casemill.api.post("/v1/requests", [named, *session("other", 1, user_id="u1")])
    casemill.api.post("/v1/traces", timed_out())
    casemill.settle()
    keys, viewer = keys_of(casemill), casemill.as_role("viewer").http
    curator = Caller("Ada", Role.CURATOR, casemill.context)

    assert re.fullmatch(
        r"Tell <PERSON_\w+> that it is late\.", openings(curator, keys.values())[keys["named"]]
    )
    assert openings(Caller("Vic", Role.VIEWER, casemill.context), keys.values()) == {}
    limited = Caller("Lee", Role.CURATOR, casemill.context.within(("acme",)))
    assert list(openings(limited, keys.values())) == [keys["named"]]
    assert "vantongeren" not in casemill.cli("requests", "text", "named").out.lower()
    seen = words(viewer.get(f"/requests/{keys['slow']}"))
    assert "failed after 7.5 s" in seen
    assert not re.search("order 884|warehouse|Label it|Flag it", seen)
    assert viewer.get("/v1/texts/slow").status_code == 403
    assert viewer.get(f"/requests/{keys['slow']}?step=99").status_code == 404
    assert {row["action"] for row in casemill.cli("audit", "--json").rows} >= {
        "request.read",
        "request.preview",
    }

    def step_texts():
        return [casemill.api.get("/v1/texts/slow", step=at)["conversation"]["messages"] for at in (1, 2, 3)]

    from_spans = step_texts()
    assert casemill.cli("requests", "queue", "slow").out == "1 request queued.\n"
    casemill.cli("erase", "--user", "u1", "--yes")
    assert casemill.http.get(f"/requests/{keys['other-1']}").status_code == 404
    casemill.clock.advance(days=8)
    assert "has expired" in words(casemill.http.get(f"/requests/{keys['named']}"))
    assert casemill.cli("requests", "text", "named").code == 2
    retention.delete_expired(casemill.store, casemill.clock())
    assert "Nothing was done" in act(casemill.http, keys["named"], "queue")
    assert step_texts() == from_spans  # now from its sample


def test_actions_say_how_many_first_and_are_safe_to_repeat(casemill):
    casemill.api.post("/v1/requests", [*session("a", 3), *session("b", 2, model="large")])
    casemill.settle()
    keys, http = keys_of(casemill), casemill.as_role("curator").http

    def on_all(action, meanwhile=(), **selection):
        asked = http.post("/requests/actions", data={"action": action, **selection}, follow_redirects=True)
        assert asked.request.method == "GET"  # so that Back can return to it
        if meanwhile:
            casemill.api.post("/v1/requests", meanwhile)
            casemill.settle()
        agreed = {
            "action": action,
            "keys": re.search('name="keys" value="(.*?)"', asked.text)[1],
            **selection,
        }
        first, again = (
            words(http.post("/requests/actions", data=agreed, follow_redirects=True)) for _ in "12"
        )
        assert "Nothing was left to do" in again
        casemill.settle()
        return words(asked), first

    asked, done = on_all("queue", session("c", 1, model="large"), where="model=large")
    assert ("Queue 2 requests for labeling?" in asked, "Queued 2 requests" in done) == (True, True)
    assert count(casemill, "tasks") == 2

    assert all("It is now a case" in act(http, keys["a-1"], "case") for _ in "12")
    [case] = casemill.api.rows("/v1/cases")
    assert (case["state"], case["case_version"], count(casemill, "labels")) == ("in_review", 1, 0)
    labels = [{"sample_id": case["sample_id"], "label": "pass", "annotator": name} for name in "xy"]
    casemill.api.post("/v1/labels", {"rows": labels})  # a random tenth of tasks needs two
    casemill.settle()
    assert [(each["state"], each["case_version"]) for each in casemill.api.rows("/v1/cases")] == [
        ("accepted", 2)
    ]
    release = casemill.as_role("release").http
    assert release.post(f"/requests/{keys['a-2']}/actions", data={"action": "flag"}).status_code == 403
    assert casemill.cli("requests", "flag", "a-2").code == 2  # nobody agreed

    asked, done = on_all("flag", where="id=a-2")
    assert ("the 2 other requests in their sessions" in asked, "Withdrew 3 requests" in done) == (True, True)
    assert "Withdraw 3 requests for good" in asked
    assert "labelled, but then withdrawn" in words(http.get(f"/requests/{keys['a-1']}"))
    assert "This case was withdrawn" in words(http.get(f"/cases/{case['case_id']}"))
    casemill.api.post("/v1/requests", session("a", 4)[3:])
    casemill.settle()
    assert {casemill.api.get(f"/v1/texts/a-{n}")["state"] for n in (1, 2, 3, 4)} == {"withdrawn"}
    assert "question" not in words(http.get("/sessions/a"))
    assert [each["state"] for each in casemill.api.rows("/v1/cases")] == ["retired"]
    assert casemill.api.get("/v1/texts/b-1")["state"] == "ready"

    casemill.api.post("/v1/requests", [{"request_id": f"n{n}", "prompt": "Hi"} for n in range(501)])
    casemill.settle()
    refused = casemill.cli("requests", "queue", "--since", "2020-01-01", "--yes")
    assert (refused.code, "at most 500" in refused.err) == (2, True)


def test_a_session_shows_each_turn_once_and_sessions_are_ranked(casemill):
    records = [*session("long", 22, cost_usd=0.01), *session("dear", 1, cost_usd=5)]
    casemill.api.post("/v1/requests", [*records, *session("broken", 2, error="RateLimitError")])
    casemill.api.post(
        "/v1/feedback", {"request_id": "long-21", "type": "rating", "value": 0, "comment": "Useless"}
    )
    casemill.settle()

    def top(sort, *more):
        row = casemill.cli("sessions", "--sort", sort, *more, "--json").rows[0]
        return row["turns"], row["cost_usd"], row["errors"], row["bad_feedback"]

    assert [top("cost"), top("errors"), top("bad_feedback")] == [
        (1, 5, 0, 0),
        (2, None, 2, 0),
        (22, 0.22, 0, 1),
    ]
    assert top("turns", "--where", "error=*")[0] == 2
    assert re.findall(r"question 1 of (\w+)", words(casemill.http.get("/sessions?sort=cost"))) == [
        "dear",
        "long",
        "broken",
    ]
    first, second = (words(casemill.http.get(f"/sessions/long?page={n}")) for n in (1, 2))
    assert re.findall(r"(?:question|answer) (\d+)", first + second) == [str(n // 2) for n in range(2, 46)]
    assert "Useless" in second
    seen = words(casemill.as_role("viewer").http.get("/sessions/long?page=2"))
    assert ("Turn 21" in seen, "Rating" in seen, re.search("question|Useless", seen)) == (True, True, None)


def test_a_curator_acts_within_their_tenants_and_a_request_lists_its_replays(casemill):
    casemill.api.post("/v1/requests", [*session("own", 2, tenant="acme"), *session("theirs", 1, tenant="x")])
    casemill.settle()
    keys, http = keys_of(casemill), casemill.client(casemill.token_for("Lee", "curator", ["acme"]))

    assert "Is the answer acceptable?" in act(http, keys["own-1"], "label")
    assert "It is in the labeling queue" in act(http, keys["own-2"], "queue")
    for key, action, status in (keys["own-1"], "case", 403), (keys["theirs-1"], "flag", 404):
        assert http.post(f"/requests/{key}/actions", data={"action": action}).status_code == status
    assert "question 2" in words(http.get("/sessions/own"))
    assert http.get("/sessions/theirs").status_code == 404

    sample_id = casemill.api.get("/v1/requests/own-1")["sample_id"]
    ids = {"run_id": "run_1", "case_id": sample_id, "sample_id": sample_id, "result_id": "res_1"}
    casemill.commit([ResultRow(**ids, config="candidate", status="failed", finished_at=casemill.clock())])
    assert "candidate failed" in words(casemill.http.get(f"/requests/{keys['own-1']}"))
    assert "and so is its session" in act(http, keys["own-1"], "flag")


@pytest.mark.trial
def test_a_running_trace_keeps_its_filter_and_its_open_step_and_goes_when_it_is_erased(casemill):
    def call(number):
        said = chat(f"Question {number}?", user__id="u1", gen_ai__request__model=f"model-{number % 2}")
        return span(number, said, parent=99, start=number)

    def send(*spans):
        casemill.api.post("/v1/traces", export(*spans))
        casemill.settle()

    send(*map(call, range(1, 7)))
    with console_page(casemill, "Ada", "curator") as page:
        page.goto(f"/requests/{TRACE}")
        page.get_by_label("Find a step").fill("model-1")
        page.locator(".step[data-step='2'] a").click()
        expect(page.locator("#step")).to_contain_text("Question 3?", timeout=60_000)
        send(call(7), span(50, {"gen_ai.operation.name": "invoke_agent"}, parent=99, seconds=20))
        expect(page.locator(".step[data-step]")).to_have_count(8, timeout=60_000)
        expect(page.locator(".step[data-step]:visible")).to_have_count(4)
        expect(page.locator("#step")).to_contain_text("Question 3?")

        assert casemill.cli("erase", "--user", "u1", "--yes").code == 0
        expect(page.locator("main")).to_contain_text("No request has that id", timeout=60_000)


def test_the_model_that_was_asked_for_is_shown_only_if_another_answered(casemill):
    rows = [
        request_row(asked, model="large", attributes={"request_model": asked}) for asked in ("large", "auto")
    ]
    casemill.store.insert(rows)
    pages = [casemill.http.get(f"/requests/{row.trace_key}").text for row in rows]
    assert ["<dt>request_model</dt>" in page for page in pages] == [False, True]
