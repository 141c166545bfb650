"""Feedback without a time, sent again."""

from casemill.traffic.redaction.tables.feedback import FeedbackRow
from tests.support.erasure import load
from tests.support.otlp import TRACE, chat, export, log, span


def request(id_, **fields):
    return {"request_id": id_, "model": "small", **fields}


def ratings(id_, *values, **fields):
    return [{"request_id": id_, "type": "rating", "value": value, **fields} for value in values]


def standing(casemill):
    casemill.settle()
    return {row["request_id"]: row["feedback"].get("rating") for row in casemill.api.rows("/v1/requests")}


def test_a_retry_never_brings_back_an_older_rating(casemill):
    post = casemill.api.post
    post("/v1/requests", [request(id_) for id_ in ("alone", "imported", "rebatched", "format 1")])
    post("/v1/traces", export(span(1, chat())))
    score = {"gen_ai.evaluation.name": "rating", "gen_ai.evaluation.score.value": 1.0}
    now = casemill.clock()
    old = {"type": "rating", "value": 1, "origin": "live", "given_at": now, "arrived_at": now}
    casemill.commit([FeedbackRow(feedback_id="of its arrival too", target="format 1", **old)])

    def send_thumbs_up():
        post("/v1/requests", request("carried", feedback={"rating": 1}))
        post("/v1/logs", export(log(1, "gen_ai.evaluation.result", score) | {"timeUnixNano": "0"}))
        load(casemill, [*ratings("imported", 1), request("in a file", feedback={"rating": 1})])
        return post("/v1/feedback", ratings("alone", 1) + ratings("rebatched", 1) + ratings("format 1", 1))

    assert send_thumbs_up()["repeated"] == 1
    assert set(standing(casemill).values()) == {1}
    post("/v1/feedback", [rating for id_ in standing(casemill) for rating in ratings(id_, 0)])
    post("/v1/feedback", ratings("rebatched", 0.5))

    assert send_thumbs_up()["repeated"] == 3
    post("/v1/feedback", ratings("rebatched", 1, 0))

    down = dict.fromkeys(("alone", "carried", "imported", "in a file", "format 1", TRACE), 0)
    assert standing(casemill) == down | {"rebatched": 0.5}


def test_a_user_can_go_up_down_and_up_again(casemill):
    post = casemill.api.post
    plain = ("dated", "same second", "one body", "two bodies", "growing log")
    post("/v1/requests", [*map(request, plain), request("carried", app="shop", feedback={"rating": 1})])
    for second, value in enumerate((1, 0, 1)):
        post("/v1/feedback", ratings("dated", value, timestamp=f"2030-01-01T00:00:0{second}Z"))
    for value in (0, 0.25, 0.5, 0.75, 1):
        post("/v1/feedback", ratings("same second", value, timestamp="2030-01-01T00:00:00Z"))
    for body in (ratings("one body", 1, 0, 1), ratings("two bodies", 1), ratings("two bodies", 0, 1)):
        post("/v1/feedback", body)
    for value in (0, 1):
        post("/v1/feedback", ratings("carried", value, app="shop"))
    for values in ((1, 0), (1, 0, 1)):
        load(casemill, ratings("growing log", *values))
    assert standing(casemill) == dict.fromkeys((*plain, "carried"), 1)

    post("/v1/feedback", ratings("one body", 0.5))
    assert post("/v1/feedback", ratings("one body", 1, 0, 1))["repeated"] == 3
    assert standing(casemill)["one body"] == 0.5


def test_calls_to_close_an_import_are_one_wait_until_it_gets_more_rows(casemill, monkeypatch):
    def key_after(*request_ids):
        rows = [{"request_id": each, "prompt": "Is it open?", "response": "Yes."} for each in request_ids]
        if rows:
            assert casemill.api.post("/v1/imports/rows", rows)["accepted"] == len(rows)
        keys = []
        with monkeypatch.context() as patch:
            patch.setattr(
                casemill.context.pipeline, "settle", lambda timeout, through, key: keys.append(key) or False
            )
            assert not casemill.api.post("/v1/imports/close")["closed"]
        return keys[0]

    first = key_after("a")
    assert first is not None
    assert key_after() == first
    assert key_after("b") != first
