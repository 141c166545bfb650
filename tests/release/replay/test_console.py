"""Trying a prompt and starting a run, with no terminal."""

import re

import pytest

from casemill.client import Client
from casemill.demo.engine import scripted_engine
from casemill.platform.settings.settings import Settings
from casemill_contracts.api.replay import NewTry
from casemill_contracts.engine import Engine
from tests.support.browser import console_page
from tests.support.cases import write_cases, written
from tests.support.replay import SAYS_TOMORROW, add_snapshot, ended

PROMPT = "You help a shop's customers.\nBe brief."


@pytest.fixture
def engine():
    def script(request):
        return "So sorry, <b>tomorrow</b>." if "Apologise" in request["messages"][0]["content"] else "No."

    with scripted_engine(script) as engine:
        yield engine


@pytest.fixture
def settings(tmp_path, engine):
    staging = {"name": "Staging", "base_url": engine.base_url, "model": "small", "input_price": 1}
    return Settings(data_dir=tmp_path / "data", replay={"engines": [staging]})


def add_case(casemill, prompt=PROMPT):
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": "Where is my parcel?"}]
    messages.append({"role": "assistant", "content": "It is lost, sorry."})
    write_cases(casemill, written("late", messages))
    casemill.settle()


@pytest.mark.trial
def test_a_prompt_is_tried_on_one_case_and_then_replayed_on_a_set_up_to_its_report(casemill, engine):
    add_case(casemill)
    add_snapshot(casemill, {"first": SAYS_TOMORROW, "second": SAYS_TOMORROW})
    with console_page(casemill, "rita", "release") as page:
        page.goto("/cases/late")
        page.get_by_role("link", name="Try a prompt").click()
        assert page.get_by_label("System prompt").input_value() == PROMPT
        page.get_by_label("System prompt").fill(f"{PROMPT}\nApologise.")
        page.get_by_role("button", name="Try it").click()
        answers = page.locator("#answers")
        answers.get_by_text("So sorry, <b>tomorrow</b>.").first.wait_for()
        assert "It is lost, sorry." in answers.inner_text()
        assert engine.requests[0]["messages"][0]["content"] == f"{PROMPT}\nApologise."

        page.get_by_role("link", name="Replay a set with this change").click()
        page.get_by_label("Policy").select_option("known-bugs")
        page.get_by_role("button", name="Show the plan").click()
        assert "2 from snap" in page.locator("#plan").inner_text()
        page.get_by_label("Name in the report").fill("kinder")
        page.get_by_role("button", name="Start the replay").click()
        page.get_by_text("nothing was started").wait_for()
        assert len(engine.requests) == 1
        page.get_by_role("button", name="Start the replay").click()
        page.get_by_role("link", name="Report", exact=True).click()
        page.get_by_text("PASS").first.wait_for()
    assert [run["candidate"]["name"] for run in casemill.api.rows("/v1/runs")] == ["kinder"]
    assert len(list(casemill.api.rows("/v1/reports"))) == 1


def test_only_allowed_engines_are_called_a_form_acts_once_and_a_try_goes_with_its_case(casemill, engine):
    add_case(casemill, "You sell quokka plush toys.")
    add_snapshot(casemill, {"sealed": SAYS_TOMORROW}, split="holdout")
    client = Client(releaser := casemill.client(casemill.token_for("rita", "release")))
    [offered] = client.runs.engines()
    changed = Engine(base_url=offered.base_url, model="m", system_prompt="You sell quokka toys. Apologise.")
    run = client.runs.try_case("late", NewTry(candidate=changed))
    ended(casemill.api, run.run_id)
    answers = [result.output.answer for result in client.runs.results(run.run_id)]
    assert answers == ["It is lost, sorry.", "So sorry, <b>tomorrow</b>."]

    assert casemill.http.post("/v1/reports", json={"run_id": run.run_id}).status_code == 409

    def send(case="late", **changes):
        form = {"opened": "1", "engine": offered.engine_id, "version": 1, "prompt": "Be kind."} | changes
        return casemill.http.post(f"/cases/{case}/try", data=form)

    first, again = send(), send()
    assert first.headers["location"] == again.headers["location"]
    assert ended(casemill.api, first.headers["location"].rpartition("=")[2])["candidate"]["cost"] > 0
    for refused, words in (
        (send(engine=engine.base_url), "no longer allow"),
        (send(version=2), "has changed since"),
        (send("sealed"), "sealed holdout"),
    ):
        assert (refused.status_code, words in refused.text) == (409, True)
    elsewhere = {"candidate": {"base_url": "http://127.0.0.1:1", "model": "m"}}
    assert releaser.post("/v1/cases/late/try", json=elsewhere).status_code == 403
    assert len(engine.requests) == 2

    assert re.search(r'value="snap:holdout" selected', casemill.http.get("/runs/new?set=snap:holdout").text)
    assert casemill.http.get("/runs/new?set=nothing").status_code == 404
    object.__setattr__(casemill.settings.replay, "engines", ())
    for address in "/runs/new", "/cases/late/try":
        assert "[[replay.engines]]" in casemill.http.get(address).text

    assert casemill.cli("erase", "--case", "late", "--yes").code == 0
    assert "quokka" not in casemill.everything_stored()
