"""A person's decision on a case stands until a person changes it."""

from datetime import timedelta

import pytest

from casemill.admin.erasure import retention
from casemill.lib.errors import Unavailable
from casemill.platform.settings.settings import Settings
from casemill.review.curation.vectors import VectorCache
from casemill.review.labeling.tables.tasks import TaskState
from tests.support.cases import (
    PUZZLE,
    QUESTIONS,
    RUBRIC,
    accept_labels,
    add_corpus,
    labelled,
    listed,
    quoting,
    write_cases,
    written,
)
from tests.support.harness import running
from tests.support.machines import empty, hidden_fields

ZIP = QUESTIONS[2]


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    with running(Settings(data_dir=tmp_path_factory.mktemp("data"))) as harness:
        yield harness


@pytest.fixture
def casemill(installation):
    yield installation
    empty(installation)


def decide(casemill, action, case_id, *options, token=None):
    reason = () if action == "recheck" else ("--reason", f"we {action} it")
    return casemill.cli("cases", action, case_id, *reason, *options, token=token)


def state(casemill, name="a"):
    return listed(casemill)[name]["state"]


@pytest.mark.trial
@pytest.mark.parametrize(("action", "out"), [("reject", "rejected"), ("retire", "retired")])
def test_a_case_stays_out_through_edits_rechecks_and_merges_until_it_is_restored(casemill, action, out):
    write_cases(casemill, written("a", QUESTIONS[0]), written("b", QUESTIONS[1]))
    casemill.cli("snapshot", "create", "old")
    write_cases(casemill, written("a", ZIP))
    decide(casemill, action, "a", token=casemill.token_for("casemill", "curator"))
    add_corpus(casemill, [PUZZLE])

    (edited,) = write_cases(casemill, written("a", QUESTIONS[3]))
    assert (edited["state"], edited["reason"]) == (out, f"we {action} it")
    assert decide(casemill, "recheck", "a", "--json").rows[0]["state"] == out
    assert casemill.cli("snapshot", "merge", "old", "old", "--into", "new", "--json").rows[0]["cases"] == 1
    assert "cases restore" in decide(casemill, "accept", "a").err
    assert decide(casemill, "restore", "a", "--json").rows[0]["state"] == "accepted"
    assert write_cases(casemill, written("a", QUESTIONS[4]))[0]["state"] == "accepted"


def test_a_new_label_keeps_a_case_out_and_is_the_one_that_it_comes_back_with(casemill):
    case_id = accept_labels(casemill, labelled("a"))["a"]["case_id"]
    for revision, action in enumerate(("reject", "retire"), 2):
        decide(casemill, action, case_id)
        assert accept_labels(casemill, labelled("a", revision=revision))["a"]["reason"] == f"we {action} it"
        assert decide(casemill, "restore", case_id, "--json").rows[0]["state"] == "accepted"


def test_a_copy_of_a_case_that_a_curator_took_out_goes_to_review(casemill):
    write_cases(casemill, written("a", ZIP))
    decide(casemill, "retire", "a")
    copies = write_cases(casemill, {"parent": "a", "change": {"append": "Help!"}}, written("b", ZIP))
    assert [(each["state"], "curator retired" in each["reason"]) for each in copies] == [
        ("in_review", True)
    ] * 2


@pytest.mark.parametrize("action", ["reject", "retire"])
def test_the_input_of_any_version_that_a_curator_took_out_goes_to_review(casemill, action):
    write_cases(casemill, written("older", QUESTIONS[0]), written("a", ZIP))
    write_cases(casemill, written("a", QUESTIONS[1]))
    decide(casemill, action, "a")
    other_checks = written("c", QUESTIONS[1], required=[{"type": "phrase", "text": "other"}])

    for row in written("b", ZIP), other_checks:
        (copy,) = write_cases(casemill, row)
        assert (copy["state"], "same input as a, which a curator" in copy["reason"]) == ("in_review", True)
    assert decide(casemill, "accept", "c", "--json").rows[0]["state"] == "accepted"
    assert write_cases(casemill, written("older", ZIP))[0]["state"] == "in_review"


def test_an_old_export_of_a_retired_sample_case_goes_to_review_without_its_id(casemill):
    case_id = accept_labels(casemill, labelled("a"))["a"]["case_id"]
    shown = casemill.api.get(f"/v1/cases/{case_id}")["case"]
    write_cases(casemill, {"id": case_id, "required": [{"type": "phrase", "text": "other"}]})
    decide(casemill, "retire", case_id)

    (copy,) = write_cases(casemill, shown | {"case_id": None})

    assert (copy["state"], "curator retired" in copy["reason"]) == ("in_review", True)


def test_rejecting_a_copy_leaves_the_original_in_through_a_change_of_tier(casemill):
    write_cases(casemill, written("a", ZIP), written("b", ZIP, required=[RUBRIC]))
    decide(casemill, "reject", "b")
    casemill.cli("cases", "edit", "a", "--tier", "smoke")
    assert (listed(casemill)["a"]["tier"], state(casemill)) == ("smoke", "accepted")


def test_an_acceptance_and_edits_outlast_a_disputed_label_and_a_second_that_agrees(casemill):
    said = {"label": "fail", "corrected_answer": "In a week."}
    rows, event = labelled("a", **said)
    case_id = accept_labels(casemill, (rows, event))["a"]["case_id"]
    decide(casemill, "accept", case_id)
    write_cases(casemill, {"id": case_id, "required": [RUBRIC]})
    for version, task, expected in (2, "review_required", "in_review"), (3, "accepted", "accepted"):
        casemill.commit([TaskState(**dict(rows[-1]) | {"version": version, "state": task})], [event])
        assert state(casemill) == expected
    assert accept_labels(casemill, labelled("a", revision=4, **said))["a"]["state"] == "accepted"
    assert casemill.api.get(f"/v1/cases/{case_id}")["case"]["required"][0]["text"] == RUBRIC["text"]


def test_an_acceptance_covers_the_matches_that_were_seen_and_no_others(casemill):
    write_cases(casemill, written("a", ZIP))
    casemill.cli("snapshot", "create", "main")
    casemill.cli("cases", "edit", "a", "--tier", "smoke")
    add_corpus(casemill, [quoting(ZIP)])
    decide(casemill, "accept", "a")
    assert casemill.api.get("/v1/snapshots/main")["not_comparable"] == []
    assert write_cases(casemill, {"id": "a", "reference": "Sorry."})[0]["state"] == "accepted"
    add_corpus(casemill, [quoting(ZIP)], name="later")
    casemill.api.call("DELETE", "/v1/corpora/later")
    assert write_cases(casemill, {"id": "a", "reference": "So sorry."})[0]["state"] == "in_review"
    assert decide(casemill, "recheck", "a", "--json").rows[0]["state"] == "accepted"


def test_an_acceptance_returns_once_a_check_that_could_not_run_has_run(casemill, monkeypatch):
    def unavailable(*_):
        raise Unavailable("No model.")

    write_cases(casemill, written("a", ZIP, required=[RUBRIC]))
    decide(casemill, "accept", "a")
    with monkeypatch.context() as patched:
        patched.setattr(VectorCache, "of_corpus", unavailable)
        add_corpus(casemill, [PUZZLE])
        assert state(casemill) == "in_review"
    casemill.tick()
    assert state(casemill) == "accepted"


def test_no_import_of_an_older_file_undoes_an_edit(casemill):
    row = written("a", ZIP, tier="broad", training_granted=True)
    write_cases(casemill, row)
    shown = casemill.api.get("/v1/cases/a")["case"]
    casemill.cli("cases", "edit", "a", "--revoke-training")
    assert not write_cases(casemill, row)[0]["changed"]
    assert "This case has changed" in write_cases(casemill, shown | {"risk": "high"})[0]["error"]
    assert not listed(casemill)["a"]["training_granted"]
    for tier in "smoke", "broad":  # the file itself may change, and change back
        write_cases(casemill, row | {"tier": tier})
        assert listed(casemill)["a"]["tier"] == tier


def test_a_decision_on_a_case_that_has_changed_is_refused(casemill):
    def refused(form):
        reply = casemill.http.post("/cases/a", data=form | {"action": "reject", "reason": "no"})
        return reply.status_code == 409 and "This case has changed" in reply.text

    write_cases(casemill, written("a", QUESTIONS[0]))
    page = hidden_fields(casemill, "/cases/a")
    write_cases(casemill, written("a", ZIP))
    assert refused(page)
    assert "This case has changed" in decide(casemill, "reject", "a", "--version", "1").err

    casemill.cli("snapshot", "create", "main")
    page = hidden_fields(casemill, "/cases/a")
    write_cases(casemill, written("a", QUESTIONS[3], required=[RUBRIC]))
    assert refused(page)
    assert decide(casemill, "reject", "a", "--version", "2").code == 0  # the snapshot holds that one

    page = hidden_fields(casemill, "/cases/a")
    decide(casemill, "accept", "a")
    assert refused(page)
    page = hidden_fields(casemill, "/cases/a")
    add_corpus(casemill, [PUZZLE])
    assert not refused(page)
    assert state(casemill) == "rejected"


def test_a_refused_decision_returns_to_the_current_case_with_the_typed_reason(casemill):
    write_cases(casemill, written("a", QUESTIONS[0]))
    form = hidden_fields(casemill, "/cases/a") | {"action": "reject", "reason": "<b>too vague"}
    write_cases(casemill, written("a", ZIP))

    reply = casemill.http.post("/cases/a", data=form)

    assert reply.status_code == 409
    for shown in "This case has changed", "Version 2", 'value="&lt;b&gt;too vague"':
        assert shown in reply.text


def test_a_snapshot_form_does_not_undo_a_later_move_of_its_alias(casemill):
    write_cases(casemill, written("a", ZIP))
    page = hidden_fields(casemill, "/snapshots")
    casemill.cli("snapshot", "create", "main")
    replies = [casemill.http.post("/snapshots", data=page | {"alias": name}) for name in ("main", "other")]
    assert [reply.status_code for reply in replies] == [409, 303]


def test_a_rejection_outlasts_the_text_that_it_was_about(casemill):
    write_cases(casemill, written("a", ZIP), written("b", QUESTIONS[0]))
    casemill.cli("snapshot", "create", "main", "--case", "b")
    write_cases(casemill, written("b", QUESTIONS[1]))
    for name in "ab":
        decide(casemill, "reject", name)
    retention.delete_expired(casemill.store, casemill.clock() + timedelta(days=181))
    gone, held = write_cases(casemill, written("a", ZIP), written("b", QUESTIONS[3]))
    assert ("rejected" in gone["error"], held["case_version"], held["state"]) == (True, 3, "rejected")
