"""Rows as the upstream steps would have written them, for tests of the steps that follow."""

from datetime import UTC, datetime

from casemill.lib.ids import content_hash, sample_id
from casemill.traffic.assembly.tables import ConversationRow, RequestRow
from casemill.traffic.redaction.tables.samples import SampleRow
from casemill_contracts.chat import Conversation, Message


def chat(question="Where is my order?", answer="It ships tomorrow."):
    return Conversation(
        messages=[Message(role="user", content=question), Message(role="assistant", content=answer)]
    )


def request_row(request_id, *, app="shop", **fields):
    now = datetime.now(UTC)
    defaults = {
        "trace_key": content_hash([app, request_id])[:32],
        "sample_id": sample_id(app, request_id),
        "aliases": (request_id,),
        "origin": "live",
        "started_at": now,
        "arrived_at": now,
    }
    return RequestRow(app=app, request_id=request_id, **defaults | fields)


def conversation_row(request, conversation=None):
    return ConversationRow(
        trace_key=request.trace_key, arrived_at=request.arrived_at, conversation=conversation or chat()
    )


def sample_row(request, conversation=None):
    conversation = conversation or chat()
    return SampleRow(
        **request.model_dump(include=set(SampleRow.model_fields)),
        frozen_at=request.arrived_at,
        content_hash=content_hash(conversation),
        conversation=conversation,
    )
