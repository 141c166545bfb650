"""The sync, against a real Label Studio. `make test-label-studio` runs it; `make test` does not."""

import json
import re
import secrets
from unittest import mock

import pytest

from casemill.lib.errors import BadInput, Unavailable
from casemill.platform.settings.settings import Settings
from casemill.review.labeling.label_studio.client import LabelStudio, connect
from casemill.review.labeling.tables.labels import accepted_labels
from casemill.review.labeling.tables.remote_tasks import copies_of
from tests.review.labeling.label_studio.server import label_studio, signed_up
from tests.support.browser import chromium
from tests.support.labeling import draw, send_labels, task_of
from tests.support.rows import chat


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with label_studio(tmp_path_factory.mktemp("label-studio")) as address:
        yield address


@pytest.fixture(scope="module")
def people(url):
    with (
        signed_up(url, "ada@example.org") as ada,
        signed_up(url, "bo@example.org") as bo,
        signed_up(url, "cy@example.org") as cy,
    ):
        yield ada, bo, cy


@pytest.fixture(scope="module")
def token(people):
    return people[0].post("/api/token/").json()["token"]


@pytest.fixture
def settings(tmp_path, url, token):
    studio = {"url": url, "token": token, "project": f"Check {secrets.token_hex(4)}"}
    labeling = {f"label_studio_{name}": value for name, value in studio.items()}
    return Settings(data_dir=tmp_path / "data", labeling=labeling | {"double_share": 0})


def sync(casemill):
    (result,) = casemill.cli("labels", "sync", "--json").rows
    return result | {"project": int(result["project_url"].rpartition("/")[2])}


def remote_tasks(casemill, project):
    with connect(casemill.settings.labeling) as studio:
        return list(studio.tasks(project))


def next_for(person, project):
    """The task that Label Studio's label stream would show."""
    reply = person.get(f"/api/projects/{project}/next/")
    return reply.json() if reply.is_success else None


def choice(label):
    return {
        "result": [
            {"from_name": "label", "to_name": "turns", "type": "choices", "value": {"choices": [label]}}
        ]
    }


def annotate(person, task, label):
    return person.post(f"/api/tasks/{task['id']}/annotations/", json=choice(label)).raise_for_status().json()


def test_repeated_and_interrupted_syncs_send_each_task_once_in_order(casemill):
    samples = draw(casemill, [f"r{n}" for n in range(120)])
    call = LabelStudio.call

    def losing_the_reply(self, method, path, *arguments, **query):
        reply = call(self, method, path, *arguments, **query)
        if path.endswith("/import"):
            raise Unavailable("The reply was lost.")
        return reply

    with mock.patch.object(LabelStudio, "call", losing_the_reply):
        assert casemill.cli("labels", "sync").code == 5
    first, second = sync(casemill), sync(casemill)

    assert (first["sent"], second["sent"]) == (70, 0)
    tasks = sorted(remote_tasks(casemill, first["project"]), key=lambda task: task["id"])
    assert [task["data"]["sample_id"] for task in tasks] == samples
    assert "no_feedback" not in json.dumps(tasks)


def test_a_deletion_during_a_listing_hides_no_task(casemill):
    samples = draw(casemill, [f"r{n}" for n in range(101)])
    project = sync(casemill)["project"]

    with connect(casemill.settings.labeling) as studio:
        listing = studio.tasks(project)
        first = next(listing)
        studio.call("DELETE", f"/api/tasks/{first['id']}/")
        listed = [task["data"]["sample_id"] for task in (first, *listing)]

    assert sorted(listed) == sorted(samples)


def test_a_high_risk_task_is_served_there_until_a_third_person_has_decided(casemill, people):
    (sample,) = draw(casemill, ["r"], signals=("safety_block",))
    project = sync(casemill)["project"]

    for person, label, state in zip(
        people, ("pass", "fail", "fail"), ("submitted", "review_required", "accepted"), strict=True
    ):
        annotate(person, next_for(person, project), label)
        assert sync(casemill)["labels"]["added"] == 1
        assert (task_of(casemill, sample)["state"], next_for(person, project)) == (state, None)

    label, agreement = accepted_labels(casemill.store, [sample])[sample]
    assert (label.annotator, label.label, agreement) == ("bo@example.org", "fail", "adjudicated")
    assert sync(casemill)["labels"] == {"unchanged": 3}


def test_edits_repeats_and_unknown_choices_are_told_apart(casemill, people):
    ada = people[0]
    edited, repeated, _, done_here = draw(casemill, ["a", "b", "c", "d"])
    project = sync(casemill)["project"]
    tasks = sorted(remote_tasks(casemill, project), key=lambda task: task["id"])
    annotation = annotate(ada, tasks[0], "pass")
    for task, label in ((tasks[1], "pass"), (tasks[1], "fail"), (tasks[2], "maybe")):
        annotate(ada, task, label)
    send_labels(casemill, (done_here, "pass", "bo"))

    result = sync(casemill)
    ada.patch(f"/api/annotations/{annotation['id']}/", json=choice("fail")).raise_for_status()

    assert (result["labels"], result["deleted"]) == ({"added": 2, "refused": 1}, 1)
    assert result["refused"][0]["remote_task"] == tasks[2]["id"]
    assert sync(casemill)["labels"] == {"replaced": 1, "unchanged": 1, "refused": 1}
    assert [label["label"] for label in task_of(casemill, edited)["labels"]] == ["pass", "fail"]
    assert [label["label"] for label in task_of(casemill, repeated)["labels"]] == ["fail"]


def test_flagged_and_erased_samples_are_deleted_there(casemill, people):
    flagged_there, flagged_here, erased, kept = draw(casemill, ["a", "b", "c", "d"])
    project = sync(casemill)["project"]
    annotate(people[0], next_for(people[0], project), "privacy")
    assert sync(casemill)["labels"] == {"flagged": 1}

    assert casemill.cli("tasks", "flag", flagged_here).code == 0
    assert casemill.cli("erase", "--request", "c", "--yes").code == 0

    assert [task["data"]["sample_id"] for task in remote_tasks(casemill, project)] == [kept]
    copies = copies_of(casemill.store, [flagged_there, flagged_here, erased, kept], [])
    assert [copy.sample_id for copy in copies if not copy.deleted_at] == [kept]


def test_a_flag_on_words_keeps_an_annotation_that_was_not_synced(casemill, people):
    annotated, other = draw(casemill, ["a", "b"], conversation=chat("Is zq7vorn in?", "Yes."))
    project = sync(casemill)["project"]
    annotate(people[0], next_for(people[0], project), "pass")

    [leak] = casemill.cli("leaks", "flag", other, "--words", "zq7vorn", "--json").rows
    casemill.tick()
    [left] = remote_tasks(casemill, project)
    assert "zq7vorn" not in str(left)
    assert next_for(people[1], project) is None

    assert casemill.cli("leaks", "confirm", leak["leak_id"], "--yes").code == 0
    assert sync(casemill)["labels"] == {"added": 1}
    assert task_of(casemill, annotated)["state"] == "accepted"
    assert [task["data"]["sample_id"] for task in remote_tasks(casemill, project)] == [other]


def test_an_expired_access_token_is_renewed_and_a_wrong_token_is_named(settings):
    with connect(settings.labeling) as studio:
        studio._http.headers["Authorization"] = "Bearer expired"
        assert studio.call("GET", "/api/users/")
        studio._http.headers["Authorization"], studio._token = "Bearer expired", "wrong"
        with pytest.raises(BadInput, match="label_studio_token"):
            studio.call("GET", "/api/users/")


def test_a_label_made_in_its_own_page_arrives_whole(casemill, people, url):
    markup = "<img src=x onerror=alert(1)> 我的订单在哪里？"
    (sample,) = draw(casemill, ["r"], conversation=chat(markup))
    project = sync(casemill)["project"]

    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(90_000)
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.context.add_cookies([{"name": k, "value": v, "url": url} for k, v in people[0].cookies.items()])
        page.goto(f"{url}/projects/{project}/data?task={remote_tasks(casemill, project)[0]['id']}")
        page.locator(".lsf-main-view").get_by_text(markup).wait_for()
        for name in ("fail", "critical", "tone"):
            page.locator(f"input[name={name}]").click()
        page.get_by_text("Correction, checks and note").click()
        page.locator("textarea[name=must_say]").fill("tracking number")
        with page.expect_response(
            lambda reply: "/annotations" in reply.url and reply.request.method == "POST"
        ):
            page.get_by_role("button", name="Submit").first.click()
    sync(casemill)

    label = accepted_labels(casemill.store, [sample])[sample].label
    assert (label.critical, label.codes, label.checks.required[0].text) == (
        True,
        ("tone",),
        "tracking number",
    )


def test_tasks_keep_their_guideline_and_the_project_follows_a_new_one(installation, settings, people):
    ada, studio = people[0], settings.labeling.model_dump(include=set(settings.labeling.model_fields_set))
    casemill = installation.start(**studio, guideline="Don't be <rude>.", codes=["rude"])
    (old,) = draw(casemill, ["a"])
    project = sync(casemill)["project"]
    opened = next_for(ada, project)

    casemill = installation.start(**studio, guideline="Be brief.", guideline_version="2", codes=["long"])
    (new,) = draw(casemill, ["b"])
    annotate(ada, opened, "fail")
    sync(casemill)
    annotate(ada, next_for(ada, project), "pass")
    sync(casemill)

    assert [task_of(casemill, each)["labels"][0]["guideline_version"] for each in (old, new)] == ["1", "2"]
    shown = ada.get(f"/api/projects/{project}/").json()
    assert re.findall(r"version (\d)", shown["expert_instruction"]) == ["2", "1"]
    assert all(f'"{code}"' in shown["label_config"] for code in ("rude", "long"))

    send_labels(casemill, (old, "pass", "ada@example.org"), replace=True)
    assert sync(casemill)["labels"] == {"unchanged": 2}
