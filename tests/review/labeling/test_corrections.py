from datetime import UTC, datetime, timedelta

import pytest

from casemill.lib.errors import BadInput, Conflict, Forbidden, NotFound
from casemill.review.labeling.tables.labels import COUNTED_LABELS
from casemill.review.labeling.tables.tasks import TaskRow
from casemill.review.labeling.task import Submission, Task
from casemill_contracts.api.labels import Judgement
from tests.support.cases import listed
from tests.support.labeling import Person, draw, send_labels, task_of
from tests.support.replay import refund

NOW, LEASE = datetime(2026, 1, 1, tzinfo=UTC), timedelta(minutes=15)
PASS, FAIL = Judgement(label="pass"), Judgement(label="fail")


def labelled(needed=1, **judgements):
    task = Task(TaskRow(task_id="t", sample_id="s", labels_needed=needed, created_at=NOW), None, [], NOW, "1")
    for annotator, judgement in judgements.items():
        task.submit(Submission(annotator, judgement), "labelled")
    return task


def standing(task):
    (label,) = (each for each in task.labels if each.label_id == task.state.label_id)
    return task.state.state, label.annotator, label.label


def test_the_latest_correction_stands_whoever_gave_it_and_whatever_comes_later():
    task = labelled(ada=PASS, bo=FAIL)
    task.submit(Submission("cy", FAIL, deciding=True), "reviewed")

    task.correct(Submission("ada", PASS), None, None)
    task.submit(Submission("dee", FAIL), "imported")
    task.submit(Submission("cy", FAIL, deciding=True), "reviewed")

    assert standing(task) == ("accepted", "ada", "pass")
    assert [each.deciding for each in task.labels if each.annotator == "ada"] == [False, True]
    assert not any(task.amendable(name, "human", LEASE) for name in ("ada", "bo", "cy"))


def test_a_correction_is_safe_to_repeat_and_is_refused_once_another_label_stands():
    task = labelled(ada=PASS)
    shown = task.state.label_id
    task.correct(Submission("cy", PASS), 1, shown)
    assert len(task.labels) == 1

    for _ in range(2):
        task.correct(Submission("cy", FAIL), 1, shown)
    with pytest.raises(Conflict, match="has changed"):
        task.correct(Submission("cy", PASS), 1, shown)
    with pytest.raises(Conflict, match="no label yet"):
        labelled().correct(Submission("cy", PASS), None, None)

    assert (standing(task), len(task.labels)) == (("accepted", "cy", "fail"), 2)


def test_a_correction_that_a_crash_cut_short_is_finished_by_its_repeat():
    task = labelled(2, ada=PASS)
    before = task.state
    task.correct(Submission("cy", FAIL), 1, before.label_id)

    again = Task(task.row, before, task.labels, NOW, "1")
    again.correct(Submission("cy", FAIL), 1, before.label_id)

    assert (standing(again), len(again.labels)) == (("accepted", "cy", "fail"), 2)


def test_a_skip_counts_after_its_lease_has_ended_and_its_undoing_leaves_anothers_lease():
    task = labelled()
    task.lease("ada", LEASE)
    ended = task.state.lease_id
    task = Task(task.row, task.state, [], NOW + LEASE, "1")
    task.lease("bo", LEASE)

    task.release(ended, "ada", skip=True)
    assert (task.state.seen_by, task.state.holder) == (("ada",), "bo")
    task.undo_skip("ada")
    assert (task.state.seen_by, task.state.holder) == ((), "bo")


def test_a_taken_answer_and_its_corrections_reach_the_estimate_and_the_case_but_not_kappa(casemill):
    (sample,) = draw(casemill, ["r"], conversation=refund(), signals=("complaint",))
    ada, path = Person(casemill, "ada"), f"/v1/tasks/{sample}"
    said = {
        "label": "fail",
        "critical": True,
        "codes": ["wrong_tool"],
        "corrected_answer": "May I see a photo first?",
        "checks": {"forbidden": [{"type": "tool_call", "name": "refund_order"}]},
        "wrong_at": 6,
    }

    def run(*arguments):
        printed = casemill.cli("tasks", *arguments)
        assert printed.code == 0, printed.err
        row = listed(casemill)["r"]
        (counted,) = casemill.store.query(COUNTED_LABELS)
        case = casemill.api.get(f"/v1/cases/{row['case_id']}")["case"]
        return counted["passed"], row["state"], row["tier"], case["history_length"], case["reference"]

    ada.take()
    for wrong, cause in (
        ({"label": "pass", "corrected_answer": "No."}, "a pass stores no corrected answer"),
        ({"label": "pass", "wrong_at": 6}, "a pass has no turn"),
        (said | {"wrong_at": 7}, "such as 2, 4, 6, 8"),
        (said | {"wrong_at": 2**70}, "a message of the assistant"),
    ):
        with pytest.raises(BadInput, match=cause):
            ada.do("label", wrong)
    ada.do("label", said)
    (refused,) = send_labels(casemill, (sample, "pass", "bo", {"corrected_answer": "No."}))
    assert "a pass stores no corrected answer" in refused["reason"]
    send_labels(casemill, (sample, "pass", "bo"))
    kappas = list(casemill.api.rows("/v1/labels/agreement"))
    with pytest.raises(Forbidden):
        ada.api.post(f"{path}/correction", take="ada")
    with pytest.raises(NotFound):
        casemill.api.post(f"{path}/adjudication", take="eve")
    with pytest.raises(BadInput, match="either"):
        casemill.api.post(f"{path}/adjudication", {"label": "pass"}, take="ada")

    correction = said["corrected_answer"]
    assert run("decide", sample, "--take", "Ada") == (False, "accepted", "critical", 6, correction)
    assert run("correct", sample, "--no-critical", "--wrong-at", "2")[2:] == ("broad", 2, correction)
    case_id = listed(casemill)["r"]["case_id"]
    casemill.cli("cases", "edit", case_id, "--tier", "smoke")
    casemill.api.post(f"/v1/cases/{case_id}/decisions", {"action": "retire", "reason": "old policy"})
    assert run("correct", sample, "--take", "bo") == (
        True,
        "retired",
        "smoke",
        2,
        "The refund is on its way.",
    )

    assert list(casemill.api.rows("/v1/labels/agreement")) == kappas
    assert [each["wrong_at"] for each in task_of(casemill, sample)["labels"]] == [6, None, 6, 2, None]
