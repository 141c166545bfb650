import pytest

from casemill.demo.engine import scripted_engine
from casemill.platform.engines import engine_id
from casemill.platform.settings.settings import Settings
from tests.support.browser import console_page
from tests.support.cases import labelled
from tests.support.judges import careful
from tests.support.rows import chat


@pytest.fixture
def engine():
    with scripted_engine(careful) as server:
        yield server


@pytest.fixture
def settings(tmp_path, engine):
    return Settings(
        data_dir=tmp_path, replay={"engines": [{"base_url": engine.base_url, "model": "scripted"}]}
    )


@pytest.mark.trial
def test_a_curator_adds_calibrates_and_changes_a_judge_in_the_console(casemill):
    before = {"opened_at": casemill.clock().isoformat()}
    with console_page(casemill, "kim", "curator") as page:
        page.goto("/judges")
        page.get_by_role("link", name="Add a judge").click()
        page.get_by_label("Name").fill("two words")
        page.get_by_label("Criteria").fill("It says <b>please</b>.\n\nIt is short.")
        page.get_by_role("button", name="Add the judge").click()
        page.get_by_role("alert").wait_for()
        page.get_by_label("Name").fill("polite")
        page.get_by_role("button", name="Add the judge").click()
        page.get_by_role("button", name="Calibrate").click()
        page.get_by_text("Label some samples first").wait_for()

        answers = {"pass": "Wait, please.", "fail": "Wait."}
        samples = [labelled(label, chat(answer=answer), label=label)[0] for label, answer in answers.items()]
        casemill.commit(row for rows in samples for row in rows)
        page.get_by_role("button", name="Calibrate").click()
        page.get_by_text("1 of 1 failures caught").wait_for()

        page.goto("/judges")
        page.get_by_role("link", name="Change").click()
        page.get_by_label("What the judge should know").fill("Returns take 30 days.")
        page.get_by_role("button", name="Add the version").click()
        page.get_by_text("polite@2").wait_for()
    file = casemill.api.get("/v1/judges/polite")["file"]
    assert (file["criteria"], file["model"]) == (["It says <b>please</b>.", "It is short."], "scripted")

    assert casemill.http.post("/judges/polite@1/calibrations", data=before).status_code == 303
    assert len(list(casemill.api.rows("/v1/judge-jobs"))) == 1
    form = before | {
        "name": "polite",
        "criteria": "Kind",
        "engine": engine_id(casemill.settings.replay.engines[0]),
    }
    assert "This judge has changed" in casemill.http.post("/judges/new", data=form).text
    assert "no longer allow" in casemill.http.post("/judges/new", data=form | {"engine": "other"}).text
    assert [each["version"] for each in casemill.api.rows("/v1/judges")] == [2, 1]
