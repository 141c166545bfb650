"""Small questions about fragments."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from casemill.traffic.redaction.public import Stored
from casemill_contracts.chat import Message, ToolCall
from casemill_contracts.raw import Fragment

_UNDATED = datetime.max.replace(tzinfo=UTC) - timedelta(days=1)


def without_imported_copies(stored: Sequence[Stored]) -> Sequence[Stored]:
    """Another tool's export of a span that came live knows less about it, such as its application."""
    if all(each.origin == stored[0].origin for each in stored):
        return stored
    live = {each.fragment.span_id for each in stored if each.origin == "live" and each.fragment} - {""}
    return [
        each
        for each in stored
        if each.origin == "live" or not each.fragment or each.fragment.span_id not in live
    ]


def by_id(stored: Sequence[Stored]) -> list[Fragment]:
    """Those that still have their text, in an order that their arrival does not change."""
    return [each.fragment for each in sorted(stored, key=lambda each: each.fragment_id) if each.fragment]


def start(fragment: Fragment) -> datetime:
    return fragment.started_at or _UNDATED


def end(fragment: Fragment) -> datetime:
    began = fragment.started_at
    return began + timedelta(milliseconds=fragment.latency_ms or 0) if began else _UNDATED


def prompt_of(call: Fragment) -> tuple[Message, ...]:
    return call.conversation.messages[: call.conversation.history_length]


def reply_of(call: Fragment) -> Message | None:
    index = call.conversation.answer_index
    return None if index is None else call.conversation.messages[index]


def call_in(tool: Fragment) -> ToolCall | None:
    return next((call for message in tool.conversation.messages for call in message.tool_calls), None)


def tool_name(tool: Fragment) -> str:
    return call.function.name if (call := call_in(tool)) else ""


def result_in(tool: Fragment) -> Message | None:
    return next(iter(tool.conversation.messages[1:2]), None)


def with_text(fragment: Fragment, **changes: Any) -> Fragment:
    return fragment.model_copy(update={"conversation": fragment.conversation.model_copy(update=changes)})


def said(message: Message) -> tuple[object, ...]:
    """What stays the same when a message is sent back as history, where ids and arguments may be respelled."""
    return (
        message.role,
        (message.content or "").strip(),
        *(call.function.name for call in message.tool_calls),
    )
