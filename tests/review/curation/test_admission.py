from datetime import UTC, datetime

import pytest

from casemill.lib.errors import Unavailable
from casemill.platform.settings.curation import CurationSettings
from casemill.platform.settings.settings import Settings
from casemill.review.curation import admission, checks
from casemill.review.curation.tables.cases import DecisionRow
from casemill.review.curation.vectors import EmbeddingModels
from casemill.review.labeling.tables.tasks import TaskState
from casemill.traffic.redaction.tables.samples import Withdrawal
from casemill_contracts.checks import Expectation, PhraseCheck
from casemill_contracts.events.labels import SampleWithdrawn
from tests.support.cases import (
    EDITED_PUZZLE,
    PUZZLE,
    QUESTIONS,
    REWORDED_PUZZLE,
    accept_labels,
    add_corpus,
    in_template,
    json_lines,
    labelled,
    listed,
    write_cases,
    written,
)
from tests.support.labeling import draw
from tests.support.rows import chat, request_row

REFUND = Expectation(required=[PhraseCheck(text="refund")])


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", curation=CurationSettings(no_evaluation=("clinic",)))


def standings(cases):
    return {name: (case["state"], case["reason"].partition(":")[0]) for name, case in cases.items()}


def test_each_check_decides_with_its_reason(casemill):
    cases = accept_labels(
        casemill,
        labelled("good", chat(QUESTIONS[0])),
        labelled("checked", chat(QUESTIONS[1]), label="fail", checks=REFUND, critical=True),
        labelled("bare", chat(QUESTIONS[2]), label="fail"),
        labelled("cut", chat(QUESTIONS[3]), request={"unreplayable": "truncated"}),
        labelled("barred", chat(QUESTIONS[4]), request={"tenant": "clinic"}),
        labelled("leaky", chat("Write to ola.berg@example.org")),
        labelled("wrong", chat(QUESTIONS[5]), label="fail", checks=REFUND, corrected_answer="A year."),
    )
    assert standings(cases) == {
        "good": ("accepted", "passed its checks; not checked against training data"),
        "checked": ("accepted", "passed its checks; not checked against training data"),
        "bare": ("in_review", "reference"),
        "cut": ("rejected", "replayability"),
        "barred": ("rejected", "permitted use"),
        "leaky": ("rejected", "privacy"),
        "wrong": ("rejected", "reference"),
    }
    failed = casemill.api.get(f"/v1/cases/{cases['checked']['case_id']}")
    assert (failed["case"]["reference"], failed["case"]["tier"]) == (None, "critical")
    assert [each["state"] for each in failed["history"]] == ["candidate", "accepted"]
    assert casemill.cli("cases", "accept", cases["bare"]["case_id"], "--reason", "fine").code == 2


def test_redelivery_changes_nothing_and_a_new_label_makes_a_version(casemill):
    sample = labelled("one")
    accept_labels(casemill, sample)
    decisions = casemill.store.where(DecisionRow, "1 ORDER BY at")
    accept_labels(casemill, sample, sample)
    assert casemill.store.where(DecisionRow, "1 ORDER BY at") == decisions
    case = accept_labels(casemill, labelled("one", label="fail", checks=REFUND, revision=2))["one"]
    assert (case["case_version"], case["state"]) == (2, "accepted")
    links = casemill.store.query("SELECT source_kind, request_id FROM lineage WHERE made_kind = 'case'")
    assert links == [{"source_kind": "label", "request_id": "one"}] * 2


def test_a_label_makes_its_case_however_early_or_lost_its_event_is(casemill, monkeypatch):
    (sample,) = draw(casemill, ["early"])
    insert = casemill.store.insert

    def after_the_consumers(rows):
        rows = list(rows)
        if any(isinstance(row, TaskState) for row in rows):
            casemill.settle()
        insert(rows)

    with monkeypatch.context() as patch:
        patch.setattr(casemill.store, "insert", after_the_consumers)
        labels = json_lines({"sample_id": sample, "label": "pass", "annotator": name} for name in "ab")
        assert casemill.cli("labels", "import", "-", stdin=labels).code == 0
    casemill.settle()
    assert set(listed(casemill)) == {"early"}

    casemill.commit(labelled("lost")[0])
    casemill.tick()
    assert set(listed(casemill)) == {"early", "lost"}


def test_a_disputed_label_sends_its_case_to_review_and_a_withdrawal_retires_it(casemill):
    rows, event = labelled("one")
    case_id = accept_labels(casemill, (rows, event))["one"]["case_id"]
    disputed = TaskState(**dict(rows[-1]) | {"version": 2, "state": "review_required"})
    casemill.commit([disputed], [event])
    assert standings(listed(casemill)) == {"one": ("in_review", "label agreement")}
    gone = Withdrawal(sample_id=event.sample_id, by="kim", at=datetime.now(UTC))
    casemill.commit([gone], [SampleWithdrawn(sample_id=event.sample_id, request_id="one")])
    assert listed(casemill)["one"]["state"] == "retired"
    assert casemill.cli("cases", "show", case_id).code == 2
    assert write_cases(casemill, written(case_id, "Back again"))[0]["error"]


def test_duplicates_are_stopped_but_versions_and_relatives_are_not(casemill):
    results = write_cases(
        casemill,
        written("a-unusable", PUZZLE, reference="Twelve."),
        written("b-first", PUZZLE),
        written("c-copy", PUZZLE.upper()),
        written("d-edited", EDITED_PUZZLE),
    )
    assert [each["state"] for each in results] == ["rejected", "accepted", "rejected", "in_review"]
    assert results[2]["reason"] == "duplicates: it repeats b-first"
    again = write_cases(casemill, written("b-first", PUZZLE + " Thanks."))
    assert (again[0]["case_version"], again[0]["state"]) == (2, "accepted")
    casemill.cli("cases", "reject", "d-edited", "--reason", "a copy")
    child = write_cases(casemill, written("e-child", PUZZLE.replace("48", "50"), parent="b-first"))
    assert child[0]["state"] == "accepted"


def test_the_same_session_in_training_data_blocks_a_case(casemill):
    add_corpus(casemill, [{"text": "Something else entirely", "session_id": "s-1"}])
    session = {"session_id": casemill.context.key.pseudonym("s-1")}
    cases = accept_labels(casemill, labelled("in", request=session), labelled("out", chat(QUESTIONS[1])))
    assert standings(cases) == {"in": ("rejected", "contamination"), "out": ("accepted", "passed its checks")}


def test_cases_that_share_only_a_template_are_no_duplicates(casemill):
    asked = {f"q{number}": each for number, each in enumerate(QUESTIONS[:6])}
    asked |= {"puzzle": PUZZLE, "variant": EDITED_PUZZLE}
    write_cases(casemill, *(written(name, in_template(question)) for name, question in asked.items()))
    tied = {row.case_id: (row.state, row.near) for row in casemill.store.where(DecisionRow, "notEmpty(near)")}
    assert tied == {"variant": ("in_review", ("puzzle",))}


def test_editing_checks_holds_up_no_other_curator_while_they_run(casemill, monkeypatch):
    def deciding_meanwhile(*arguments):
        decision = {"action": "reject", "reason": "off topic"}
        casemill.http.post("/v1/cases/two/decisions", json=decision, timeout=30).raise_for_status()
        return admit(*arguments)

    write_cases(casemill, written("one", QUESTIONS[0]), written("two", QUESTIONS[1]))
    admit = admission.admit
    monkeypatch.setattr(admission, "admit", deciding_meanwhile)
    edit = {"case_version": 1, "required": [{"type": "refusal"}]}
    assert casemill.http.put("/v1/cases/one/checks", json=edit).status_code == 200
    assert listed(casemill)["two"]["state"] == "rejected"


def test_a_check_that_could_not_run_admits_nothing(casemill, monkeypatch):
    def unavailable(*_):
        raise Unavailable("No model.")

    add_corpus(casemill, [PUZZLE])
    with monkeypatch.context() as patched:
        patched.setattr(EmbeddingModels, "embed", unavailable)
        assert write_cases(casemill, written("one", QUESTIONS[0]))[0]["state"] == "in_review"
    assert "could not run" in casemill.cli("cases", "accept", "one", "--reason", "fine").err
    assert casemill.cli("cases", "recheck", "one", "--json").rows[0]["state"] == "accepted"


def test_a_cleared_match_stays_cleared_through_edits_and_later_corpora(casemill):
    add_corpus(casemill, [PUZZLE])
    assert write_cases(casemill, written("one", REWORDED_PUZZLE))[0]["state"] == "in_review"
    casemill.cli("cases", "accept", "one", "--reason", "asked ola.berg@example.org")
    casemill.cli("cases", "edit", "one", "--tier", "Smoke")
    assert add_corpus(casemill, [QUESTIONS[0]], name="later")["no_longer_accepted"] == []
    case = listed(casemill)["one"]
    assert (case["state"], case["case_version"], case["tier"]) == ("accepted", 2, "smoke")
    assert "ola.berg" not in casemill.everything_stored()


YAML = """\
- id: returns
  input: Mail the label to ola.berg@example.org
  reference: No
  required: [{type: phrase, text: No}]
  Review On: 2031-05-01
- id: typo
  input: Hello
  requierd: []
- just a line
- input: Can I have a receipt?
  forbidden: [{type: refusal}]
"""


def test_yaml_is_redacted_and_what_show_prints_imports_unchanged(casemill, tmp_path):
    file = tmp_path / "cases.yaml"
    file.write_text(YAML)
    first = casemill.cli("cases", "import", file)
    assert first.out == "2 accepted, 2 broken\n"
    assert f"{file}:6: requierd: " in first.err
    assert "ola.berg" not in casemill.everything_stored()
    assert casemill.cli("cases", "import", file).out == "2 broken, 2 unchanged\n"
    file.write_text(casemill.cli("cases", "show", "returns").out)
    assert casemill.cli("cases", "import", file).out == "1 unchanged\n"
    file.write_text(file.read_text().replace("Mail the", "Send the"))
    assert casemill.cli("cases", "import", file, "--json").rows[0]["case_version"] == 2


@pytest.mark.trial
def test_erasure_reaches_derived_cases_and_training_copies_and_the_snapshot_still_opens(casemill):
    cases = accept_labels(casemill, labelled("gone", chat(PUZZLE)), labelled("stays", chat(QUESTIONS[0])))
    case_id = cases["gone"]["case_id"]
    write_cases(
        casemill, written("child", EDITED_PUZZLE, parent=case_id, training_granted=True, reference="Sorry")
    )
    casemill.cli("snapshot", "create", "main")
    assert len(casemill.cli("cases", "export-training", "sft").rows) == 1
    copy = casemill.cli("cases", "show", case_id, "--json").rows[0]["case"] | {"case_id": "renamed"}
    assert write_cases(casemill, copy)[0]["state"]
    casemill.commit([request_row("gone")])
    assert casemill.cli("erase", "--request", "gone", "--yes").code == 0
    assert "erased" in write_cases(casemill, written("child", EDITED_PUZZLE))[0]["error"]
    assert "erased" in write_cases(casemill, copy | {"case_id": "again"})[0]["error"]
    assert "bakery" not in casemill.everything_stored()
    assert not casemill.store.query(
        "SELECT passage FROM corpus_postings UNION ALL SELECT passage FROM corpus_vectors"
    )
    export = casemill.cli("snapshot", "export", "main")
    assert [row["request_id"] for row in export.rows] == ["stays"]
    assert "not reproducible: it has lost 2 of its cases" in export.err


def test_an_edit_cannot_make_a_failed_answer_the_expected_one(casemill):
    case_id = accept_labels(casemill, labelled("bad", label="fail"))["bad"]["case_id"]
    (edited,) = write_cases(
        casemill, {"id": case_id, "recording_passed": True, "reference": "It ships tomorrow"}
    )
    assert (edited["state"], edited["reason"]) == (
        "rejected",
        "reference: the reference is the failed answer",
    )
    (fixed,) = write_cases(casemill, {"id": case_id, "reference": "A refund is due.", **REFUND.model_dump()})
    assert fixed["state"] == "accepted"


@pytest.mark.trial
def test_a_written_case_is_erased_with_what_derives_from_it(casemill):
    made = accept_labels(casemill, labelled("r1"))["r1"]["case_id"]
    own, derived = (
        written("own", "Is the zeppelin late?"),
        written("derived", "No zeppelin yet.", parent="own"),
    )
    write_cases(casemill, own, derived, written("other", "Where is my kettle?", parent=made))
    assert "--request r1" in casemill.cli("erase", "--case", made, "--yes").err
    add_corpus(casemill, [PUZZLE], name="own")
    casemill.cli("snapshot", "create", "main")
    casemill.cli("snapshot", "export", "main", token=casemill.token_for("kim", "curator"))

    assert "What kim exported" in casemill.cli("erase", "--case", "own", "--yes").out

    assert (set(listed(casemill)), "zeppelin" in casemill.everything_stored()) == ({"r1", "other"}, False)
    assert "erased" in write_cases(casemill, own)[0]["error"]
    assert "bakery" in casemill.everything_stored()  # a corpus that only shares the name
    story = {(row["made_kind"], row["source_id"]) for row in casemill.cli("lineage", "own", "--json").rows}
    assert {("case", "own"), ("snapshot", "derived"), ("erasure", "own")} <= story
    assert not {"other", made} & {source for _, source in story}
    assert made in casemill.cli("lineage", "main").out


def test_newer_rules_do_not_take_out_a_case_that_has_passed(casemill, monkeypatch):
    def old(name, number):
        return labelled(name, chat(f"{QUESTIONS[number]} My member no. is 8823190{number}."))

    with monkeypatch.context() as earlier:
        earlier.setattr(checks, "privacy", lambda *_: checks.result("privacy", "passed"))
        passed = accept_labels(casemill, old("passed", 0))["passed"]["case_id"]
    unseen = accept_labels(casemill, old("unseen", 1))["unseen"]
    assert standings({"unseen": unseen}) == {"unseen": ("in_review", "privacy")}
    for case_id, actions in ((passed, ("retire", "restore")), (unseen["case_id"], ("accept",))):
        for action in actions:
            printed = casemill.cli("cases", action, case_id, "--reason", "fine")
        assert "accepted" in printed.out
