import json
from datetime import UTC, datetime

import pytest

from casemill.lib.errors import Forbidden
from casemill.review.sampling.tables.draws import production_weights
from casemill.traffic.redaction.tables.feedback import FeedbackRow
from casemill.traffic.redaction.tables.samples import Withdrawal
from casemill_contracts.events.samples import DrawRequested
from tests.support.rows import conversation_row, request_row


def store_requests(casemill, *requests):
    casemill.commit([*requests, *map(conversation_row, requests)])
    return requests


def test_added_sample_is_listed_exported_and_audited(casemill, tmp_path):
    [request] = store_requests(casemill, request_row("r1"))

    for _ in "12":
        added = casemill.cli("samples", "add", "r1", "--json")
    casemill.cli("samples", "export", "-o", tmp_path / "out.jsonl")

    assert added.rows == [{"sample_id": request.sample_id, "request_id": "r1"}]
    [draw] = casemill.cli("samples", "list", "--json").rows
    assert (draw["stratum"], draw["inclusion_probability"], draw["text"]) == ("manual", None, "ready")
    assert json.loads((tmp_path / "out.jsonl").read_text())["messages"] == [
        {"role": "user", "content": "Where is my order?"},
        {"role": "assistant", "content": "It ships tomorrow."},
    ]
    actions = {row["action"] for row in casemill.api.rows("/v1/audit", subject=request.sample_id)}
    assert actions == {"sample.add", "sample.export"}
    assert production_weights(casemill.store, [request.sample_id]) == {}


def test_ids_that_cannot_be_added_are_explained_and_the_rest_are_added(casemill):
    pseudonym = casemill.context.key.pseudonym("ann@example.com")
    store_requests(
        casemill,
        request_row(pseudonym),
        request_row("twice"),
        request_row("twice", app="bank"),
        request_row("silent", unreplayable="no_content"),
    )
    casemill.commit([request_row("old")])

    result = casemill.cli("samples", "add", "nope", "ann@example.com", "twice", "silent", "old", "--json")

    assert result.code == 2
    assert [row["request_id"] for row in result.rows] == [pseudonym]
    for words in ("nope: No request", "(bank, shop)", "silent: Its trace has no", "old: Its text is gone"):
        assert words in result.err
    assert casemill.cli("samples", "add", "twice", "--app", "bank").code == 0


def test_withdrawn_samples_and_viewers_get_no_export(casemill):
    kept, leaky = store_requests(casemill, request_row("kept"), request_row("leaky"))
    casemill.cli("samples", "add", "kept", "leaky")
    casemill.commit([Withdrawal(sample_id=leaky.sample_id, by="ann", at=casemill.clock())])

    assert [row["sample_id"] for row in casemill.cli("samples", "export").rows] == [kept.sample_id]
    with pytest.raises(Forbidden):
        list(casemill.as_role("viewer").rows("/v1/samples"))


def test_filter_draws_only_matching_requests_and_never_the_same_twice(casemill):
    now = datetime.now(UTC)
    store_requests(
        casemill,
        request_row("slow", latency_ms=5000, model="a'b"),
        request_row("broken", error="Timeout", tools=["refund"], failed_tools=["refund"]),
        request_row("gold", attributes={"plan": "gold"}, refused=True),
        request_row("disliked", started_at=datetime(2020, 1, 1, tzinfo=UTC)),
        request_row("plain", latency_ms=10),
    )
    rating = {"type": "rating", "value": 0, "origin": "live", "given_at": now, "arrived_at": now}
    casemill.commit([FeedbackRow(feedback_id="f", target="disliked", **rating)])

    def drawn(*where, **more):
        return [draw["request_id"] for draw in casemill.api.post("/v1/draws", {"where": where, **more})]

    assert drawn("latency_ms>3000", "model!=a'b") == []
    assert drawn("latency_ms > 3000", "Model=a'b") == ["slow"]
    assert drawn("error=*", "failed_tool=refund", "tool=*") == ["broken"]
    assert drawn("attributes.plan=gold", "refused=TRUE") == ["gold"]
    assert drawn("feedback.rating<0.5", since="2021-01-01") == []
    assert drawn("feedback.rating<0.5", until="2021-01-01") == ["disliked"]
    assert drawn("feedback.rating!=*") == ["plain"]
    assert drawn() == []
    refusal = casemill.cli("samples", "draw", "--where", "colour=red")
    assert refusal.code == 2
    assert "one of app, model" in refusal.err


def test_requested_draw_is_linked_to_its_alert_once(casemill):
    requests = store_requests(casemill, request_row("r1"), request_row("r2", unreplayable="no_content"))
    keys = [request.trace_key for request in requests]
    event = DrawRequested(purpose="targeted", source_kind="alert", source_id="alr_1", trace_keys=keys)

    casemill.commit(events=[event, event])

    [draw] = casemill.cli("samples", "list", "--source", "alr_1", "--json").rows
    assert (draw["request_id"], draw["purpose"], draw["text"]) == ("r1", "targeted", "ready")
    assert casemill.store.scalar("SELECT made_id FROM lineage WHERE source_id = 'alr_1'") == draw["draw_id"]
