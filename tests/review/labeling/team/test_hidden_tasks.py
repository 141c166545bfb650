import re

import pytest

from casemill.lib.errors import Conflict, NotFound
from casemill.platform.settings.settings import Settings
from casemill.traffic.redaction.public import SEALED
from tests.support.labeling import Person, draw, send_labels, task_of
from tests.support.raw_api import Api


@pytest.fixture
def settings(tmp_path):
    """The key decides on which turns the hidden tasks fall."""
    labeling = {"double_share": 0, "anchor_share": 0.5, "repeat_share": 0.25}
    return Settings(data_dir=tmp_path / "data", key="k" * 32, labeling=labeling)


def anchored(casemill, labels, **facts):
    """Makes an anchor of each name, with this answer. Returns their sample ids."""
    samples = draw(casemill, list(labels), **facts)
    send_labels(casemill, *zip(samples, labels.values(), ["lead"] * len(samples), strict=True))
    assert casemill.cli("team", "add-anchor", *samples).code == 0
    return samples


def scores(casemill, name):
    return next(row for row in casemill.cli("team", "labelers", "--json").rows if row["annotator"] == name)


def until(person, wanted):
    while person.take() not in wanted:
        person.do("label", {"label": "pass"})
    return person.lease["sample_id"]


@pytest.mark.trial
def test_anchors_look_like_other_tasks_and_their_answers_reach_only_the_scores(casemill):
    anchors = anchored(casemill, {"good": "pass", "fine": "pass", "bad": "fail"})
    others = draw(casemill, [f"r{n}" for n in range(9)])
    casemill.settle()
    before = [task_of(casemill, each) for each in anchors], list(casemill.api.rows("/v1/cases"))
    ada, served, left, shapes = Person(casemill, "ada"), [], [], set()

    while sample := ada.take():
        ada.do("release")
        assert ada.take() == sample
        page = ada.api.http.get("/labeling").text
        left.append(int(re.search(r"(\d+) left for you", page)[1]))
        shapes.add(re.sub(r"_[0-9a-f]{20}|\d+ left|\d{4}-[\d:T.-]+", "", f"{ada.lease} {page}"))
        ada.do("renew")
        casemill.clock.advance(seconds=20)
        assert ada.do("label", {"label": "fail", "note": "second thoughts"}) == {"label": "added"}
        assert (
            "second thoughts"
            in ada.api.http.get("/labeling/amend", params={"lease": ada.lease["lease_id"]}).text
        )
        assert ada.do("label", {"label": "pass"}, amend=True) == {"label": "replaced"}
        served.append(sample)
    casemill.settle()

    assert sorted(served) == sorted(anchors + others)
    assert (left, len(shapes)) == (list(range(12, 0, -1)), 1)
    assert [task_of(casemill, each) for each in anchors] == before[0]
    assert [case for case in casemill.api.rows("/v1/cases") if case["sample_id"] in anchors] == before[1]
    assert {row["sample_id"] for row in casemill.api.rows("/v1/labels") if row["annotator"] == "ada"} == set(
        others
    )
    assert list(casemill.api.rows("/v1/labels/agreement")) == []
    found = scores(casemill, "ada")
    assert (found["labels"], found["anchors"], found["missed"], found["timed"]) == (9, 3, 1, 12)
    assert found["accuracy"] == pytest.approx({"value": 2 / 3, "low": 0.0943, "high": 0.9916}, abs=1e-4)
    assert found["seconds"]["value"] >= 20

    send_labels(casemill, (anchors[2], "pass", "lead"), replace=True)
    assert scores(casemill, "ada")["accuracy"]["value"] == 1
    casemill.cli("team", "retire-anchor", anchors[0])
    casemill.cli("team", "retire-anchor", anchors[1], "--void")
    assert scores(casemill, "ada")["anchors"] == 2
    assert [(row["state"], row["correct"]) for row in casemill.api.rows("/v1/anchors")] == [
        ("active", 1),
        ("void", 1),
        ("retired", 1),
    ]


@pytest.mark.trial
def test_a_repeat_waits_a_day_and_is_held_against_the_labelers_own_answer(casemill):
    draw(casemill, ["same", "flipped"])
    ada = Person(casemill, "ada")
    earlier = [ada.label_next("fail"), ada.label_next("pass")]
    casemill.clock.advance(hours=23)
    today = draw(casemill, [f"a{n}" for n in range(8)])
    assert {ada.label_next("pass") for _ in today} == set(today)

    casemill.clock.advance(hours=2)
    draw(casemill, [f"b{n}" for n in range(30)])
    for _ in earlier:
        until(ada, earlier)
        ada.do("label", {"label": "fail"})

    found = scores(casemill, "ada")
    assert (found["repeats"], found["consistency"]["value"], found["accuracy"]) == (2, 0.5, None)
    assert [label["label"] for label in task_of(casemill, earlier[1])["labels"]] == ["pass"]


@pytest.mark.trial
def test_tenants_holdouts_withdrawal_and_erasure_apply_to_anchors(casemill):
    flagged, erased = anchored(casemill, {"flagged": "pass", "erased": "pass"}, tenant="acme")
    [sealed] = anchored(casemill, {"sealed": "fail"}, tenant="acme")
    anchored(casemill, {"foreign": "fail"}, tenant="other")
    others = draw(casemill, [f"r{n}" for n in range(10)], tenant="acme")
    with pytest.raises(Conflict, match="no accepted label"):
        casemill.api.post("/v1/anchors", {"task": others[0]})
    with pytest.raises(Conflict, match="has changed"):
        casemill.api.post("/v1/anchors", {"task": sealed, "label_id": "an earlier one"})
    with pytest.raises(NotFound):
        casemill.api.post(f"/v1/anchors/{others[0]}/retirement")
    casemill.context.answers[SEALED] = lambda store: {sealed}
    with pytest.raises(Conflict, match="sealed holdout"):
        casemill.api.post("/v1/anchors", {"task": sealed})
    ada, served = Person(casemill, "ada"), []
    ada.api = Api(casemill.client(casemill.token_for("ada", "labeler", ["acme"])))

    while sample := ada.take():
        served.append(sample)
        if sample == flagged:
            ada.do("privacy-flag")
            with pytest.raises(Conflict, match="withdrawn"):
                ada.do("label", {"label": "pass"})
        else:
            ada.do("label", {"label": "pass", "note": "second thoughts" * (sample == erased)})

    assert sorted(served) == sorted([flagged, erased, *others])
    assert task_of(casemill, flagged)["state"] == "rejected"
    assert "second thoughts" in casemill.everything_stored()
    assert casemill.cli("erase", "--request", "erased", "--yes").code == 0
    assert "second thoughts" not in casemill.everything_stored()
    assert scores(casemill, "ada")["anchors"] == 0
    assert sorted(row["state"] for row in casemill.api.rows("/v1/anchors")) == ["active", "paused"]
