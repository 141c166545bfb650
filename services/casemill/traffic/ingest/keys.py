"""The opaque keys under which a trace and its fragments are stored."""

import re
from collections.abc import Mapping
from typing import Any

from casemill.lib.bodies.shapes import as_text
from casemill.lib.key import Key
from casemill_contracts.raw import Fragment, RawFeedback

_DERIVED = re.compile(r"row-\d+-([0-9a-f]{12})")

SESSION_PREFIX = "session/"
"""Feedback about a session has this as its stored target, followed by the session's pseudonym."""
_NOT_IN_IDS = {
    *("name", "agent", "library", "provider", "previous_response_id", "unread"),
    *("cache_write_tokens", "hour_cache_write_tokens", "reasoning_tokens", "service_tier", "cost_usd"),
}
"""Format 1 did not read these. A file that it imported must give the same ids, or it would count twice."""


def trace_key(key: Key, trace: str) -> str:
    return key.digest("trace", trace)


def fragment_id(key: Key, raw: Fragment) -> str:
    return key.digest("fragment", raw.model_dump_json(exclude=_NOT_IN_IDS))


def feedback_id(key: Key, event: RawFeedback) -> str:
    # A rating that is sent by itself is no retry of the one that its request carried.
    purpose = "carried feedback" if event.carried and event.feedback.timestamp is None else "feedback"
    return key.digest(purpose, event.feedback.model_dump_json())


def text_key(key: Key, raw: Fragment) -> str:
    """Stays the same when a native record comes again under another id, application or `--map`."""
    said = [m.content for m in raw.conversation.messages if m.content and m.role in ("user", "assistant")]
    return key.digest(
        "text", "\0".join(said) or raw.model_dump_json(exclude={"app", "request_id", *_NOT_IN_IDS})
    )


def derived_id(key: Key, position: int, fields: Mapping[str, Any]) -> str:
    """Keyed, because a plain hash would let someone test guesses at the redacted values."""
    content = {
        name: value
        for name, value in sorted(fields.items())
        if name != "feedback" and name not in _NOT_IN_IDS
    }
    return f"row-{position}-{key.digest('row', as_text(content))[:12]}"


def row_digest(request_id: str) -> str | None:
    """The part of a derived id that does not depend on the record's position."""
    return found[1] if (found := _DERIVED.fullmatch(request_id)) else None
