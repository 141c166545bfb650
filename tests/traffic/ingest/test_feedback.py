"""Feedback with a scale, a category or a comment, about any id of a request or about a session."""

import json
from datetime import timedelta

import pytest

from casemill.lib.bodies.shapes import Unreadable
from casemill.lib.ids import SPAN_DIGITS, TRACE_DIGITS, hex_id, other_spellings
from casemill.platform.settings.settings import Settings
from casemill.platform.web.auth import Caller
from casemill.traffic.assembly.public import RequestRow, shown_feedback
from casemill.traffic.ingest.feedback import read_feedback
from casemill.traffic.ingest.native import Defaults
from casemill.traffic.ingest.scores import Scales
from casemill_contracts.api.access import Role
from tests.support.erasure import load, request
from tests.support.otlp import chat, export, feedback_in, log, span, taken

RUN = "0193a5c2-7b1e-7c3d-8f4a-5b6c7d8e9f0a"


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", ingest={"feedback_scales": {"NPS": "0-10"}})


def read(declared=None, **fields):
    return read_feedback({"request_id": "r", "type": "rating"} | fields, Defaults(), Scales(declared))


def listed(casemill, field="feedback"):
    casemill.settle()
    return {row["request_id"]: row[field] for row in casemill.api.rows("/v1/requests")}


def evaluation(number, name, **fields):
    named = {f"gen_ai.evaluation.{key.replace('__', '.')}": value for key, value in fields.items()}
    return log(number, "gen_ai.evaluation.result", {"gen_ai.evaluation.name": name} | named)


@pytest.mark.parametrize(
    "scale", [[1, 5], "1-5", "1 to 5", "[1, 5]", {"min": 1, "max": 5}, 5, "5 stars", "Stars"]
)
def test_a_scale_is_read_however_it_is_written(scale):
    assert [read(value=value, scale=scale).value for value in (1, "4", 5)] == [0, 0.75, 1]


@pytest.mark.parametrize(
    ("fields", "value"),
    [
        ({"stars": 1, "type": None}, 0),
        ({"value": -1}, 0),
        ({"value": "-1", "scale": "thumbs"}, 0),
        ({"value": 0, "scale": "-1..1"}, 0.5),
        ({"value": 1, "scale": [6, 1]}, 1),
        ({"value": 7, "scale": 10}, 0.7),
        ({"value": 1, "type": "User Rating", "declared": {"rating": (1, 5)}}, 0),
        ({"value": 1, "type": "thumbs", "declared": {"rating": (1, 5)}}, 1),
        ({"value": "👍", "declared": {"rating": (1, 5)}}, 1),
        ({"value": 5, "type": "stars", "declared": {"stars": (1, 5)}}, 1),
    ],
)
def test_a_rating_is_put_on_our_scale(fields, value):
    assert ((feedback := read(**fields)).type, feedback.value) == ("rating", value)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"value": 4}, "ingest.feedback_scales"),
        ({"stars": 0}, "outside its scale"),
        ({"value": 2, "scale": "SECRET"}, "worst and the best"),
        ({"value": "SECRET"}, "as the category"),
        ({"value": 1, "type": None}, "needs a type"),
        ({"comment": " "}, "no value, stars, category or comment"),
        ({"value": 1, "request_id": None}, "session_id"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(fields, cause):
    with pytest.raises(Unreadable, match=cause) as refusal:
        read(**fields)
    assert "SECRET" not in str(refusal.value)


def test_a_category_that_is_a_sentence_is_text():
    assert read(category="Too slow").category == "Too slow"
    said = read(category="it lost my order", comment="Twice.")
    assert (said.value, said.category, said.comment) == (None, None, "it lost my order\nTwice.")


def test_a_record_of_format_1_keeps_the_json_that_its_id_is_a_hash_of():
    assert read(value=1, session_id="s").model_dump_json() == (
        '{"target":"r","app":null,"type":"rating","value":1.0,"source":"user","confidence":1.0,'
        '"timestamp":null,"tenants":[]}'
    )


def test_runs_of_one_millisecond_are_different_spans_and_are_found_by_their_own_ids():
    twin = RUN[:-1] + "b"
    assert hex_id(RUN, SPAN_DIGITS) != hex_id(twin, SPAN_DIGITS)
    assert {RUN, RUN.replace("-", ""), hex_id(RUN, SPAN_DIGITS)} <= set(other_spellings(RUN.upper()))
    assert hex_id("chat-17", TRACE_DIGITS) in other_spellings("chat-17")


def test_evaluations_keep_their_label_and_explanation_and_guess_no_scale():
    batch = taken(
        export(
            evaluation(1, "clarity", score__value=1),
            evaluation(2, "clarity", score__value=4),
            evaluation(3, "tone", score__label="curt", explanation="It did not greet."),
            evaluation(4, "thumbs", score__value=-1),
        )
    )
    assert [(each.type, each.value, each.category, each.comment) for each in feedback_in(batch)] == [
        ("tone", None, "curt", "It did not greet."),
        ("rating", 0, None, None),
    ]
    assert ["feedback_scales" in each.reason for each in batch.rejected] == [True, True]


def test_feedback_reaches_its_request_by_any_id_and_the_reply_says_what_was_left_out(casemill):
    casemill.api.post("/v1/traces", export(span(1, chat(request__id="traced"), trace=RUN.replace("-", ""))))
    casemill.api.post(
        "/v1/requests", [request("r1", "u1", "Hi", feedback={"nps": 9}), request("r2", "u2", "Hi")]
    )
    body = [
        {"run_id": RUN.upper(), "stars": 2, "category": "too_slow", "mood": "sad", "I am Ann": 1},
        {"trace_id": "r2", "type": "rating", "comment": "Only words."},
        {"request_id": "r1", "type": "speed", "value": 1},
        {"request_id": "r2", "type": "speed", "value": 4},
    ]
    receipt = casemill.api.post("/v1/feedback", body)
    assert [each["position"] for each in receipt["rejected"]] == [3, 4]
    assert receipt["ignored_fields"] == ["(other)", "mood"]
    assert listed(casemill) == {"traced": {"rating": 0.25}, "r1": {"nps": 0.9}, "r2": {}}
    assert listed(casemill, "categories")["traced"] == {"rating": "too_slow"}
    assert casemill.api.post("/v1/feedback", [*body[:2], body[1] | {"comment": "More."}])["repeated"] == 2

    drawn = casemill.api.post("/v1/draws", {"where": ["category=Too_Slow"], "count": 5})
    assert [draw["request_id"] for draw in drawn] == ["traced"]
    casemill.cli("erase", "--request", "traced", "--yes")
    assert "too_slow" not in casemill.everything_stored()
    assert casemill.api.post("/v1/feedback", {"span_id": RUN, "comment": "Late."})["dropped"]


def test_a_sessions_feedback_counts_once_for_its_own_tenant_and_is_erased(casemill):
    def at(minutes):
        return (start + timedelta(minutes=minutes)).isoformat()

    start = casemill.clock() - timedelta(hours=1)
    turns = [request(f"r{n}", "u1", "Hi", timestamp=at(n), tenant="acme") for n in (1, 2, 4)]
    casemill.api.post("/v1/requests", [*turns, request("r3", "u1", "Hi", timestamp=at(3), tenant="other")])
    acme, about = casemill.client(casemill.token_for("acme", "ingest", ["acme"])), {"session_id": "of-u1"}
    rating = about | {"stars": 5, "comment": "A fine zeppelin.", "timestamp": at(3.5)}
    early = about | {"type": "retry", "value": 1, "timestamp": at(0)}
    orphan = {"session_id": "never-came", "comment": "A fine kettle."}
    assert acme.post("/v1/feedback", json=[rating, early, orphan]).json()["accepted"] == 3

    assert listed(casemill) == {"r1": {"retry": 1}, "r2": {"rating": 1}, "r3": {}, "r4": {}}
    assert "of-u1" not in casemill.everything_stored()
    for tenant, ratings in (("acme", 1), ("other", 0)):
        viewer = casemill.client(casemill.token_for(f"{tenant}-viewer", "viewer", [tenant]))
        assert viewer.get("/v1/requests").text.count('"rating"') == ratings
    assert "1 without a request" in casemill.http.get("/traffic").text

    casemill.cli("erase", "--request", "r2", "--yes")
    casemill.cli("erase", "--session", "never-came", "--yes")
    assert listed(casemill) == {"r1": {"retry": 1}, "r3": {}, "r4": {}}
    receipt = acme.post("/v1/feedback", json=[rating, orphan, about | {"stars": 1}]).json()
    assert (receipt["accepted"], len(receipt["dropped"])) == (1, 2)
    assert "A fine" not in casemill.everything_stored()


@pytest.mark.trial
def test_a_comment_is_text_that_lives_as_long_as_its_sample(casemill):
    casemill.api.post("/v1/requests", [request("r1", "u1", "Hi"), request("r2", "u2", "Hi")])
    said = "<b>Early</b>: write to ann@example.com. Yesterday Marjorie Whitfield was rude."
    casemill.api.post(
        "/v1/feedback", [{"request_id": id_, "stars": 1, "comment": said} for id_ in ("r1", "r2")]
    )
    casemill.settle()
    (picked,) = casemill.api.post("/v1/samples", {"request_ids": ["r1"]})
    casemill.settle()
    casemill.api.post("/v1/feedback", {"request_id": "r1", "comment": "Later."})
    casemill.settle()
    assert "ann@example.com" not in casemill.everything_stored()
    assert "Early" not in json.dumps([casemill.store.query("SELECT * FROM feedback"), listed(casemill)])

    unsampled = casemill.store.first(RequestRow, "request_id = 'r2'")
    viewer, curator = (Caller("c", role, casemill.context) for role in (Role.VIEWER, Role.CURATOR))
    assert [each.comment for each in shown_feedback(viewer, unsampled)] == [None]
    (shown,) = shown_feedback(curator, unsampled)
    assert ("Early" in shown.comment, "Whitfield" in shown.comment) == (True, False)
    assert casemill.store.scalar("SELECT count() FROM audit WHERE action = 'comment.show'") == 1

    (deep,) = (stage for stage in casemill.application.stages if stage.name == "redaction.deep")
    casemill.commit(deep.tick(None).rows)
    casemill.clock.advance(days=8)
    load(casemill, [request("r3", "u3", "Hi")])  # retention follows an import
    assert [(each.value, each.comment) for each in shown_feedback(curator, unsampled)] == [(0, None)]
    sample = next(row for row in casemill.api.rows("/v1/samples") if row["request_id"] == "r1")
    assert [each["comment"] for each in sample["feedback"]] == [shown.comment, "Later."]
    assert "&lt;b&gt;Early" in casemill.http.get(f"/samples/{picked['sample_id']}").text

    casemill.cli("erase", "--user", "u1", "--yes")
    assert "Early" not in casemill.everything_stored()
