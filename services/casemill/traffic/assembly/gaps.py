"""What is missing from a request's text, and whether that keeps it from being replayed."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from casemill.traffic.assembly.fragments import end, start
from casemill.traffic.assembly.spans import Tree
from casemill.traffic.assembly.turns import results_for
from casemill_contracts.chat import Conversation, Message
from casemill_contracts.raw import Fragment

_CUT_BY_LITELLM = "(litellm_truncated"
"""It marks where it took the middle out of a long text."""


def unread_spans(tree: Tree) -> list[Fragment]:
    """Those that may be calls which we missed. A span around a call, or within one, is not such a call."""
    doubtful = [span for span in tree.spans if span.unread and span.kind != "model_call"]
    around = {each.span_id for call in tree.calls for each in tree.ancestors(call)} if doubtful else set()
    return [span for span in doubtful if span.span_id not in around and not tree.nearest(span, "model_call")]


def doubts_about(tree: Tree) -> list[str]:
    """An instrumentation that never leaves a span's context puts all later requests into that trace."""
    root = next(
        (span for span in tree.spans if not span.parent_span_id and span.latency_ms is not None), None
    )
    later = {span.session_id for span in tree.spans if root and span.session_id and start(span) > end(root)}
    return ["several_sessions"] if root and root.session_id and later - {root.session_id} else []


def unread_in(fragments: Sequence[Fragment]) -> tuple[str, ...]:
    causes = {why for each in fragments for message in each.conversation.messages for why in message.unread}
    return tuple(sorted(causes | {each.unread for each in fragments if each.unread}))


def why_unreplayable(conversation: Conversation, thread: Sequence[Fragment], unread: Sequence[str]) -> str:
    """Empty if it can be replayed."""
    if missing := next((call.missing for call in thread if call.missing), None):
        return missing
    if any(_CUT_BY_LITELLM in (message.content or "") for message in _given(conversation)):
        return "truncated"
    if unread:
        return "not_understood"
    if any(message.media for message in _given(conversation)):
        return "media"
    if not any(message.content for message in conversation.messages[: conversation.answer_index]):
        return "no_content"
    return "missing_tool_result" if _lacks_a_result(conversation.messages) else ""


def _given(conversation: Conversation) -> Iterator[Message]:
    yield from conversation.messages
    yield from (each for setup in conversation.setups for each in setup.opening if isinstance(each, Message))


def _lacks_a_result(messages: Sequence[Message]) -> bool:
    """An engine refuses such a history, and a candidate could not get past the call. The last one may be open."""
    replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
    return any(
        None in results_for(messages[at], messages[at + 1 : until])
        for at, until in pairwise(replies)
        if messages[at].tool_calls
    )
