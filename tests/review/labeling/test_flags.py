import pytest

from casemill.traffic.redaction.public import SampleRow
from tests.support.labeling import Person, draw, send_labels
from tests.support.rows import chat, conversation_row, request_row


def readable(casemill):
    return {row["request_id"] for row in casemill.cli("samples", "export").rows}


@pytest.mark.trial
def test_a_flag_withdraws_the_whole_session_and_what_was_made_of_it(casemill):
    leak = {"conversation": chat("Slipped through"), "session_id": "one"}
    flagged, labelled, leased = draw(casemill, ["a", "b", "c"], tenant="acme", **leak)
    draw(casemill, ["no task"], purpose="shadow", **leak)
    draw(casemill, ["another session"], session_id="two", tenant="acme")
    draw(casemill, ["another application"], session_id="one", app="bank")
    draw(casemill, ["another tenant"], session_id="one", tenant="zenith")
    alone, _ = draw(casemill, ["no session", "none either"])
    send_labels(casemill, (labelled, "fail", "bo", {"must_say": "slipped through"}))
    ada = Person(casemill, "ada")
    while ada.take() != leased:
        ada.do("release", skip=True)

    printed = casemill.cli("tasks", "flag", flagged)
    casemill.cli("tasks", "flag", alone)

    assert readable(casemill) == {"another session", "another application", "another tenant", "none either"}
    assert "3 other samples" in printed.out
    assert ada.take() is None
    for command in (("tasks", "export"), ("labels", "export"), ("tasks", "show", labelled)):
        assert "lipped" not in casemill.cli(*command).out
    rejected = casemill.api.rows("/v1/tasks", state="rejected")
    assert {task["sample_id"] for task in rejected} == {flagged, labelled, leased, alone}
    assert casemill.store.scalar("SELECT argMax(state, at) FROM case_decisions") == "retired"


def test_later_samples_of_a_flagged_session_are_never_readable_even_after_an_erasure(casemill):
    (flagged,) = draw(casemill, ["a"], session_id="one")
    send_labels(casemill, (flagged, "privacy", "ada"))
    assert casemill.cli("erase", "--request", "a", "--yes").code == 0
    later = [request_row("same", session_id="one"), request_row("other", session_id="two")]
    casemill.commit([*later, *map(conversation_row, later)])

    casemill.cli("samples", "add", "same", "other")

    assert len(casemill.store.where(SampleRow)) == 2
    assert readable(casemill) == {"other"}
    assert [task["request_id"] for task in casemill.api.rows("/v1/tasks")] == ["other"]
    assert casemill.cli("tasks", "flag", later[0].sample_id).code == 0
