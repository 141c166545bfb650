from datetime import UTC, datetime

import pytest

from casemill.lib.errors import Unavailable
from casemill.lib.text.placeholders import to_types
from casemill.platform.tables.data_quality import DataFault
from casemill.privacy.spans import Unredactable
from casemill.traffic.assembly.tables import RequestRow
from casemill.traffic.redaction.deep import DeepPass
from casemill.traffic.redaction.tables.feedback import FeedbackRow
from casemill.traffic.redaction.tables.fragments import FragmentRow
from casemill.traffic.redaction.tables.samples import SampleRow
from casemill_contracts.events.samples import SampleDrawn
from casemill_contracts.raw import Fragment, RawFragment
from tests.support.otlp import TRACE, export, span
from tests.support.otlp import chat as otlp_chat
from tests.support.privacy import failing_on
from tests.support.rows import chat, conversation_row, request_row
from tests.support.tools import wait_until


def raw(trace="t", **fields):
    fragment = Fragment(**{"kind": "request", "app": "shop", "request_id": "r1"} | fields)
    return RawFragment(origin="live", arrived_at=datetime.now(UTC), trace=trace, fragment=fragment)


def drawn(request, draw_id="d1"):
    ids = request.model_dump(include={"sample_id", "request_id", "trace_key"})
    return SampleDrawn(**ids, draw_id=draw_id, purpose="manual")


def test_a_fragment_is_stored_redacted_and_once(casemill):
    event = raw(conversation=chat("Write to lena@example.org"))
    casemill.commit(events=[event, event])
    (row,) = casemill.store.where(FragmentRow)
    assert row.findings == {"EMAIL_ADDRESS": 1}
    assert "lena@" not in casemill.everything_stored()


def test_a_sample_is_frozen_at_its_first_draw(casemill):
    request = request_row("r1")
    casemill.commit([request, conversation_row(request)], [drawn(request)])
    casemill.commit([conversation_row(request, chat("Changed"))], [drawn(request, "d2")])
    (sample,) = casemill.store.where(SampleRow)
    assert sample.conversation == chat()


def test_a_name_in_one_batch_is_cleared_from_a_span_of_another(casemill):
    said = span(1, otlp_chat("My id is zorv_q_3668"))
    result = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "find",
        "gen_ai.tool.call.result": '{"first_name": "Zorv"}',
    }
    for each in said, span(2, result, parent=1, start=2):
        casemill.api.post("/v1/traces", export(each))
    casemill.settle()
    assert casemill.cli("samples", "add", TRACE).code == 0
    (sample,) = casemill.store.where(SampleRow)
    assert to_types(sample.conversation.user_text) == "My id is <USERNAME>"


def test_feedback_finds_a_request_whose_id_is_hashed(casemill):
    casemill.api.post("/v1/requests", {"request_id": "lena@example.org/1", "messages": []})
    casemill.api.post("/v1/feedback", {"request_id": "lena@example.org/1", "type": "Rating", "value": 0})
    casemill.settle()
    (request,), (feedback,) = casemill.store.where(RequestRow), casemill.store.where(FeedbackRow)
    assert feedback.target == request.request_id == casemill.context.key.pseudonym("lena@example.org/1")


def test_every_draw_of_a_sample_is_announced(casemill):
    request = request_row("r1")
    casemill.commit([request, conversation_row(request)])
    outcome = DeepPass(casemill.context).handle([drawn(request), drawn(request, "d2")])
    assert [event.draw_id for event in outcome.events] == ["d1", "d2"]
    assert len(outcome.rows) == 1


def test_a_draw_of_expired_text_is_recorded(casemill):
    request = request_row("r1")
    casemill.commit([request], [drawn(request)])
    assert [(fault.kind, fault.reason) for fault in casemill.store.where(DataFault)] == [
        ("lost", "text_expired")
    ]
    assert casemill.store.where(SampleRow) == []


def test_text_that_cannot_be_redacted_is_withheld_and_its_facts_are_kept(casemill):
    with failing_on("Poison", Unredactable):
        casemill.commit(
            events=[
                raw(conversation=chat("Poison"), input_tokens=7),
                raw("u", request_id="r2", conversation=chat()),
            ]
        )
    requests = casemill.store.where(RequestRow, "1 ORDER BY request_id")
    assert [(row.input_tokens, bool(row.unreplayable)) for row in requests] == [(7, True), (None, False)]
    assert [fault.kind for fault in casemill.store.where(DataFault)] == ["withheld"]
    assert "Poison" not in casemill.everything_stored()


@pytest.mark.parametrize("error", [MemoryError, ImportError])
def test_a_transient_error_withholds_nothing_and_is_not_acknowledged(casemill, error):
    with failing_on("Hello", error), pytest.raises(error):
        casemill.commit(events=[raw(conversation=chat("Hello"))])
    assert casemill.store.where(FragmentRow) == []


def test_a_draw_waits_for_a_missing_library(casemill):
    request = request_row("r1")
    with failing_on("Hello", ImportError):
        with pytest.raises(Unavailable, match="its input is kept: ImportError"):
            casemill.commit([request, conversation_row(request, chat("Hello"))], [drawn(request)])
        assert casemill.store.where(DataFault) == []
    wait_until(lambda: casemill.store.where(SampleRow), "the sample")
