"""What comes in after an erasure, and what is left of an erased request's id."""

from contextlib import suppress

import pytest

from casemill.platform.settings.settings import Settings
from tests.support.erasure import load, request
from tests.support.otlp import TRACE, chat, export, span

ID = "ticket-quokka-7"
RATING = {"request_id": ID, "type": "rating", "value": 0}
ERASED = [request(ID, "u1", "Where is my zeppelin?"), request(None, "u1", "The zeppelin is late."), RATING]
SPANS = export(span(1, chat("A zeppelin, please.", user__id="u1", request__id="traced-quokka")))


def ratings(casemill):
    casemill.settle()
    return {row["request_id"]: row["feedback"].get("rating") for row in casemill.api.rows("/v1/requests")}


def traces_of_them(casemill):
    """In any row, or in any file: a mutation's command and a log are not compressed."""
    files = (path for path in casemill.settings.data_dir.rglob("*") if path.is_file())
    stored = casemill.everything_stored().encode()
    for path in files:
        with suppress(FileNotFoundError):  # a part that has been merged meanwhile
            stored += path.read_bytes()
    return [word for word in ("zeppelin", "quokka", TRACE) if word.encode() in stored]


@pytest.mark.trial
def test_what_was_erased_is_dropped_and_said_to_be_and_what_is_new_is_kept(casemill):
    post = casemill.api.post
    load(casemill, ERASED)
    post("/v1/traces", SPANS)
    casemill.settle()
    casemill.cli("samples", "add", "traced-quokka")
    casemill.cli("erase", "--request", "traced-quokka", "--yes")
    casemill.cli("erase", "--user", "u1", "--yes")
    assert traces_of_them(casemill) == []

    assert "3 dropped as erased" in load(casemill, ERASED).out
    renamed = [ERASED[1] | {"model": "small"}, ERASED[0] | {"request_id": "renamed"}, ERASED[0], RATING]
    [summary] = load(casemill, renamed, "--app", "another", "--json").rows
    assert (summary["loaded"], summary["dropped"]) == (0, 4)
    dated = request("never seen", "u1", "An old zeppelin.", timestamp="2020-01-01")
    for path, records in (("requests", [ERASED[0], ERASED[1], dated]), ("feedback", [RATING])):
        reply = post(f"/v1/{path}", records)
        assert (reply["accepted"], len(reply["dropped"])) == (0, len(records))
    assert post("/v1/traces", SPANS)["partialSuccess"]["rejectedSpans"] == "1"
    # Only its root says whose it is.
    post("/v1/traces", export(span(2, chat("An old zeppelin."), parent=1, trace="cd" * 16)))
    casemill.settle()
    assert (
        "erased"
        in post("/v1/traces", export(span(1, {"user.id": "u1"}, trace="cd" * 16)))["partialSuccess"][
            "errorMessage"
        ]
    )
    assert ratings(casemill) == {}
    assert traces_of_them(casemill) == []
    for id_ in (ID, "traced-quokka", TRACE):
        steps = [row["step"] for row in casemill.cli("lineage", id_, "--json").rows]
        assert ("assembly" in steps, "redaction.deep" in steps, steps[-1]) == (True, True, "erasure")
    assert "It was erased at" in casemill.cli("erase", "--request", "traced-quokka", "--yes").out

    load(casemill, [request("new", "u1", "I am back."), request(None, "u1", "With no id.")])
    assert post("/v1/requests", request("live", "u1", "Where is my zeppelin?"))["accepted"] == 1
    assert post("/v1/requests", request(ID, "u2", "Where is my zeppelin?"))["accepted"] == 1
    assert post("/v1/feedback", RATING | {"value": 1})["accepted"] == 1
    post("/v1/traces", export(span(1, chat(request__id="traced-quokka"), trace="ef" * 16)))
    assert post("/v1/feedback", RATING | {"request_id": "traced-quokka"})["accepted"] == 1
    assert load(casemill, ERASED, "--json").rows[0]["dropped"] == 3
    assert post("/v1/feedback", RATING)["dropped"]
    casemill.tick()
    kept = ratings(casemill)
    assert (len(kept), kept[ID], kept["traced-quokka"], kept.keys() > {"new", "live"}) == (5, 1, 0, True)
    casemill.cli("samples", "add", ID, "traced-quokka")
    assert {row["request_id"] for row in casemill.cli("samples", "export").rows} > {ID, "traced-quokka"}

    casemill.cli("erase", "--request", ID, "--yes")
    third = request(ID, "u2", "Something else.", feedback={"rating": 0.5})
    reply = post("/v1/requests", [ERASED[0], request(ID, "u2", "Where is my zeppelin?"), third])
    assert [each["position"] for each in reply["dropped"]] == [1, 2]
    assert ratings(casemill)[ID] == 0.5


class TestOnKafka:
    @pytest.fixture
    def settings(self, tmp_path, kafka):
        return Settings(data_dir=tmp_path / "data", kafka=kafka)

    @pytest.mark.trial
    def test_the_reply_says_what_is_dropped_before_any_step_has_seen_it(self, casemill):
        post = casemill.api.post
        post("/v1/requests", ERASED[0])
        casemill.cli("erase", "--user", "u1", "--yes")

        reply = post("/v1/requests", [ERASED[0], request(ID, "u2", "A kettle."), request("new", "u1", "Hi.")])
        post("/v1/feedback", RATING)

        assert (reply["accepted"], [each["position"] for each in reply["dropped"]]) == (2, [1])
        assert ratings(casemill) == {ID: 0, "new": None}
        assert "zeppelin" not in casemill.everything_stored()


@pytest.mark.trial
def test_a_running_trace_that_names_its_user_only_at_its_end_is_erased_then(casemill):
    casemill.api.post("/v1/traces", export(span(1, chat("A zeppelin, please."), parent=9)))
    for _ in range(2):
        printed = casemill.cli("erase", "--user", "u1", "--yes").out
        assert ("Nothing is stored" in printed, "It was erased" in printed) == (True, False)
    casemill.api.post("/v1/traces", export(span(9, {"user.id": "u1"})))
    casemill.settle()
    assert "zeppelin" not in casemill.everything_stored()
