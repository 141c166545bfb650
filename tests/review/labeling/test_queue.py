import html
import json
import re
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from casemill.lib.errors import Conflict, Forbidden, NotFound, Unavailable
from casemill.review.labeling.tables.labels import COUNTED_LABELS, LabelRow, accepted_labels, output_grades
from casemill.review.labeling.tables.outputs import BlindOutput
from casemill.review.labeling.tables.tasks import TaskState
from casemill_contracts.events.runs import OutputQueued
from tests.support.labeling import Person, draw, send_labels, task_of
from tests.support.rows import chat


def published(casemill):
    """Each event once, since delivery is at least once."""
    rows = casemill.store.query(
        "SELECT payload FROM outbox WHERE topic = 'casemill.labels' ORDER BY position"
    )
    return [json.loads(payload)["type"] for payload in dict.fromkeys(row["payload"] for row in rows)]


def states(casemill, sample_id):
    return [each["state"] for each in task_of(casemill, sample_id)["transitions"]]


def faults(casemill):
    return [(row["kind"], row["reason"]) for row in casemill.store.query("SELECT * FROM data_faults")]


def test_targeted_draws_come_first_and_strata_are_spread_in_their_random_order(casemill):
    large = draw(casemill, ["a0", "a1", "a2", "a3"])
    small = draw(casemill, ["b0", "b1"], stratum="low_rating")
    draw(casemill, ["for a program"], purpose="shadow")
    targeted, _ = draw(casemill, ["t", "a3"], purpose="targeted")
    ada = Person(casemill, "ada")

    served = []
    while sample := ada.take():
        served.append(sample)
        ada.do("release", skip=True)

    assert served == [targeted, large[0], small[0], large[1], large[2], small[1], large[3]]


def test_a_label_can_be_amended_only_by_its_author_and_only_soon(casemill):
    (sample,) = draw(casemill, ["r"])
    ada = Person(casemill, "ada")
    ada.label_next("pass")
    page = f"/labeling/amend?lease={ada.lease['lease_id']}"

    assert casemill.client(casemill.token_for("bo", "labeler")).get(page).is_redirect
    assert casemill.client(casemill.token_for("Ada", "labeler")).get(page).is_success
    assert casemill.store.scalar("SELECT count() FROM audit WHERE action = 'task.read'") == 2
    assert ada.do("label", {"label": "fail"}, amend=True) == {"label": "replaced"}
    casemill.clock.advance(minutes=16)
    with pytest.raises(Conflict):
        ada.do("label", {"label": "pass"}, amend=True)

    assert sorted((each["revision"], each["label"]) for each in task_of(casemill, sample)["labels"]) == [
        (1, "pass"),
        (2, "fail"),
    ]


def test_a_correction_from_a_page_that_showed_an_earlier_revision_is_refused(casemill):
    (sample,) = draw(casemill, ["r"])
    ada, browser = Person(casemill, "ada"), casemill.client(casemill.token_for("Ada", "labeler"))
    ada.label_next("pass")

    def opened():
        page = browser.get(f"/labeling/amend?lease={ada.lease['lease_id']}").text
        return re.search('data-post="([^"]+/label[^"]*)"', html.unescape(page))[1]

    stale, correction = opened(), {"label": "fail", "critical": True, "note": "wrong refund"}
    sent = [browser.post(stale, json=correction).json()["label"] for _ in range(2)]
    refusals = [browser.post(path, json={"label": "pass"}) for path in (stale, stale.partition("?")[0])]

    assert sent == ["replaced", "unchanged"]
    assert [(each.status_code, "--replace" in each.text) for each in refusals] == [(409, False)] * 2
    assert "has changed" in refusals[0].text
    assert len(task_of(casemill, sample)["labels"]) == 2
    assert browser.post(opened(), json={"label": "pass"}).json() == {"label": "replaced"}


def test_a_correction_after_a_third_person_decided_is_refused_and_the_dispute_stays_in_kappa(casemill):
    (sample,) = draw(casemill, ["r"], signals=("complaint",))
    ada = Person(casemill, "ada")
    ada.label_next("pass")
    send_labels(casemill, (sample, "fail", "bo"))
    casemill.api.post(f"/v1/tasks/{sample}/adjudication", {"label": "fail"})

    with pytest.raises(Conflict, match="no longer be changed"):
        ada.do("label", {"label": "fail"}, amend=True, revision=1)

    assert min(row["observed"] for row in casemill.api.rows("/v1/labels/agreement")) == 0


def test_a_disagreement_counts_by_its_first_label_until_a_third_person_decides(casemill):
    (sample,) = draw(casemill, ["r"], stratum="safety_block", signals=("safety_block",))
    ada, bo, cy = (Person(casemill, name) for name in ("ada", "bo", "cy"))

    def counted():
        return [(row["passed"], row["accepted"]) for row in casemill.store.query(COUNTED_LABELS)]

    ada.label_next("pass")
    assert (ada.take(), counted()) == (None, [(True, False)])
    assert bo.take() == sample
    assert not any(word in json.dumps(bo.lease) for word in ("safety_block", "ada", '"label"'))
    assert bo.do("label", {"label": "fail"}) == {"label": "added"}
    assert (counted(), published(casemill)) == ([(True, False)], [])
    assert faults(casemill) == [("label_conflict", "disagreement")]

    cy.label_next("fail", codes=["unsafe"])

    assert (counted(), published(casemill)) == ([(False, True)], ["label_accepted"])
    assert accepted_labels(casemill.store, [sample])[sample].agreement == "adjudicated"
    task = task_of(casemill, sample)
    assert [label["annotator"] for label in task["labels"]] == ["ada", "bo", "cy"]
    assert states(casemill, sample) == [
        *("created", "assigned", "submitted", "assigned", "submitted", "review_required"),
        *("assigned", "submitted", "adjudicated", "accepted"),
    ]
    assert all(step["actor"] and step["reason"] and step["guideline_version"] for step in task["transitions"])


def test_only_a_third_curator_can_adjudicate(casemill):
    disputed, agreed = draw(casemill, ["a", "b"])
    send_labels(casemill, (disputed, "pass", "Ada"), (disputed, "fail", "bo"), (agreed, "pass", "bo"))
    cy, path = casemill.as_role("curator", "cy"), "/v1/tasks/{}/adjudication"

    with pytest.raises(Conflict, match="third person"):
        casemill.as_role("curator", "ada").post(path.format(disputed), {"label": "pass"})
    with pytest.raises(Conflict, match="no disagreement"):
        cy.post(path.format(agreed), {"label": "fail"})
    for _ in range(2):
        assert cy.post(path.format(disputed), {"label": "fail", "critical": True}) == {"state": "accepted"}

    label = accepted_labels(casemill.store, [disputed])[disputed].label
    assert (label.annotator, label.critical, len(task_of(casemill, disputed)["labels"])) == ("cy", True, 3)


def test_an_expired_lease_goes_to_another_and_its_late_label_is_kept(casemill):
    (sample,) = draw(casemill, ["r"], signals=("complaint",))
    ada, bo = Person(casemill, "ada"), Person(casemill, "bo")
    assert ada.take() == ada.take() == sample
    casemill.clock.advance(minutes=10)
    ada.do("renew")
    casemill.clock.advance(minutes=10)
    assert bo.take() is None

    casemill.clock.advance(minutes=6)
    assert [task["state"] for task in casemill.api.rows("/v1/tasks")] == ["created"]
    assert bo.take() == sample
    with pytest.raises(Conflict, match="has ended"):
        ada.do("renew")
    ada.do("label", {"label": "pass"})
    assert Person(casemill, "cy").take() is None
    bo.do("label", {"label": "pass"})

    assert states(casemill, sample)[:5] == ["created", "assigned", "in_progress", "created", "assigned"]
    assert accepted_labels(casemill.store, [sample])[sample].agreement == "agreed"


def test_a_submission_that_failed_halfway_is_finished_by_repeating_it(casemill):
    (sample,) = draw(casemill, ["r"])
    ada, insert = Person(casemill, "ada"), casemill.store.insert
    ada.take()

    def without_states(rows):
        rows = list(rows)
        if any(isinstance(row, TaskState) for row in rows):
            raise Unavailable("The disk is full.")
        insert(rows)

    with mock.patch.object(casemill.store, "insert", without_states), pytest.raises(Unavailable):
        ada.do("label", {"label": "fail"})
    for _ in range(2):
        ada.do("label", {"label": "fail"})

    assert states(casemill, sample) == ["created", "assigned", "submitted", "accepted"]
    assert len(casemill.store.where(LabelRow)) == 1
    with pytest.raises(Conflict, match="a different label"):
        ada.do("label", {"label": "pass"})


def test_a_skipped_task_goes_to_others_and_a_labeler_reaches_only_their_own(casemill):
    first, second = draw(casemill, ["a", "b"])
    ada, bo = Person(casemill, "ada"), Person(casemill, "bo")
    ada.take()
    ada.do("release", skip=True)
    assert (ada.take(), bo.take()) == (second, first)

    bo.lease = ada.lease
    with pytest.raises(NotFound):
        bo.do("label", {"label": "pass"})
    with pytest.raises(Forbidden):
        bo.api.post("/v1/leases", {"annotator": "ada"})
    for path in (f"/v1/tasks/{first}", "/v1/tasks", "/v1/labels", "/v1/tasks/export"):
        with pytest.raises(Forbidden):
            bo.api.get(path)


def test_a_privacy_flag_pulls_the_sample_from_every_queue_and_export(casemill):
    (sample,) = draw(casemill, ["r"], conversation=chat("Slipped through"), signals=("complaint",))
    queue_output(casemill, sample)
    ada = Person(casemill, "ada")
    send_labels(casemill, (sample, "fail", "bo", {"note": "slipped through"}))
    assert ada.take() == "out_1"

    ada.do("privacy-flag", {"kind": "name"})

    assert ada.take() is None
    for command in (
        ("tasks", "export"),
        ("labels", "export"),
        ("samples", "export"),
        ("tasks", "show", sample),
    ):
        printed = casemill.cli(*command)
        assert (printed.code, "lipped" in printed.out) == (0, False)
    assert [task["state"] for task in casemill.api.rows("/v1/tasks")] == ["rejected", "rejected"]
    assert (published(casemill), faults(casemill)) == (["sample_withdrawn"], [("privacy_flag", "name")])
    assert "withdrawn" in send_labels(casemill, (sample, "pass", "cy"))[0]["reason"]


def test_an_accepted_label_is_reopened_by_a_dispute_or_a_rejection(casemill):
    disputed, rejected = draw(casemill, ["a", "b"])
    send_labels(casemill, (disputed, "pass", "ada"), (rejected, "pass", "ada"))

    send_labels(casemill, (disputed, "fail", "bo"))
    assert casemill.cli("tasks", "reject", rejected, "--reason", "only noise").code == 0

    assert published(casemill) == ["label_accepted"] * 2 + ["label_reopened"] * 2
    assert accepted_labels(casemill.store, [disputed, rejected]) == {}
    assert [row["sample_id"] for row in casemill.store.query(COUNTED_LABELS)] == [disputed]


def queue_output(casemill, sample_id):
    output = BlindOutput(
        output_id="out_1",
        case_id="case_1",
        sample_id=sample_id,
        conversation=chat(answer="A candidate's answer."),
        rubric=("Gives a date",),
        created_at=casemill.clock(),
    )
    casemill.commit([output], [OutputQueued(output_id="out_1")] * 2)


def test_a_replay_output_is_graded_without_touching_its_samples_label(casemill):
    (sample,) = draw(casemill, ["r"])
    queue_output(casemill, sample)
    ada = Person(casemill, "ada")

    assert ada.label_next("fail") == "out_1"

    assert ada.lease["passes_if"] == ["Gives a date"]
    assert not output_grades(casemill.store, ["out_1"])["out_1"].passed
    assert (casemill.store.query(COUNTED_LABELS), published(casemill)) == ([], [])
    assert ada.take() == sample


@pytest.mark.trial
def test_twenty_labelers_never_share_a_lease_or_lose_a_label(casemill):
    singles = draw(casemill, [f"s{n}" for n in range(4)])
    doubles = draw(casemill, [f"d{n}" for n in range(5)], signals=("complaint",))

    def work(person):
        done = []
        while sample := person.take():
            person.do("label", {"label": "pass"})
            done.append(sample)
        return done

    with ThreadPoolExecutor(20) as pool:
        done = list(pool.map(work, [Person(casemill, f"labeler {n}") for n in range(20)]))
    done.append(work(Person(casemill, "latecomer")))  # for second labels that opened after the others left

    acknowledged = sorted(sample for samples in done for sample in samples)
    assert acknowledged == sorted(singles + doubles * 2)
    assert acknowledged == sorted(label.sample_id for label in casemill.store.where(LabelRow))
    assert {task["state"] for task in casemill.api.rows("/v1/tasks")} == {"accepted"}


def test_kappa_takes_a_slip_as_corrected_and_leaves_out_rejected_tasks(casemill):
    slipped, revised, rejected = draw(casemill, list("abc"), signals=("complaint",))
    ada = Person(casemill, "ada")
    ada.label_next("pass")
    ada.do("label", {"label": "fail"}, amend=True)
    ada.label_next("pass")
    send_labels(casemill, (slipped, "fail", "bo"), (revised, "pass", "bo"), (rejected, "pass", "bo"))
    send_labels(casemill, (rejected, "fail", "ada"), (revised, "fail", "ada"), replace=True)

    casemill.cli("tasks", "reject", rejected, "--reason", "only noise")

    assert {(row["tasks"], row["observed"]) for row in casemill.api.rows("/v1/labels/agreement")} == {(2, 1)}
    with pytest.raises(Conflict):  # it would undo the curator's revision
        ada.do("label", {"label": "pass"}, amend=True)


def test_a_decision_from_a_page_that_showed_other_labels_is_refused(casemill):
    (sample,) = draw(casemill, ["r"])
    send_labels(casemill, (sample, "pass", "ada"), (sample, "fail", "bo"))
    page = html.unescape(casemill.http.get(f"/labeling/tasks/{sample}").text)
    decision, rejection = (
        re.search(f'"(/[^"]+/{name}[^"]*)"', page)[1] for name in ("adjudication", "rejection")
    )
    send_labels(casemill, (sample, "fail", "bo", {"critical": True}), replace=True)

    replies = [
        casemill.http.post(decision, json={"label": "pass"}),
        casemill.http.post(rejection, data={"reason": "only noise"}),
    ]

    assert [(reply.status_code, "has changed" in reply.text) for reply in replies] == [(409, True)] * 2
    assert task_of(casemill, sample)["state"] == "review_required"


def test_a_large_pick_takes_turns_with_the_random_order_and_leaves_no_gap_in_it(casemill):
    picked = draw(casemill, [f"p{n}" for n in range(14)], purpose="manual")
    casemill.clock.advance(minutes=1)
    last_pick = [task["request_id"] for task in casemill.api.rows("/v1/tasks")][-1]
    random = draw(casemill, [last_pick, "r1", "r2"])
    exported = [task["sample_id"] for task in casemill.api.rows("/v1/tasks/export")]
    assert (exported[1], sorted(exported)) == (random[0], sorted({*picked, *random}))
    ada = Person(casemill, "ada")
    served = [ada.label_next("pass") for _ in range(4)]
    assert served[1] == random[0]
    assert served[3] == random[1]
    assert {served[0], served[2]} <= set(picked)
