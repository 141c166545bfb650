"""Text-free facts about a conversation's text, for drift and sampling."""

import re
import zlib
from typing import Any

from casemill.lib.bodies.shapes import as_text, unwrapped
from casemill.lib.files.json_text import decoded, parse_json
from casemill.lib.text.language import language_of
from casemill.lib.text.placeholders import PLACEHOLDER
from casemill.lib.text.refusal import is_refusal
from casemill_contracts.chat import Conversation, Message

_CITATION_SIGNS = ("[", "【", "http", "ource", "来源")  # looking for these is ten times as fast
_CITATION = re.compile(
    r"\[(?:\^|doc ?|source ?)?\d{1,3}(?:, ?\d{1,3}){0,9}\]|【\d|https?://|[Ss]ources?:|来源[:：]"
)
_LOOKS_LIKE_JSON = re.compile(r'\s*(?:\{\s*["\'}]|\[\s*[{"])')
_FENCED = re.compile(r"\s*```json\b(.*?)(?:```|\Z)", re.DOTALL)
_ANSWER_TOOLS = ("final_answer", "final_result")
_TAIL_BYTES = 600
_MIN_TAIL_BYTES = 200
_PROBE_CHARS, _PROBES = 5, range(-180, -5, 13)
"""In a loop, several of these pieces come again and again. That spares most answers the compressing."""
_LOOP_RATIO = 0.2
"""A tail of prose or code compresses to about half of its size, and a loop to about a tenth."""


def text_signals(conversation: Conversation) -> dict[str, Any]:
    """In the names of a request's columns. Those that need an answer are left out without one."""
    asked, index = conversation.user_text, conversation.answer_index
    answer = "" if index is None else _answer_in(conversation.messages[index])
    signals: dict[str, Any] = {
        "language": language_of(PLACEHOLDER.sub(" ", (asked or answer)[:1000])),
        "input_chars": len(asked) if asked else None,
    }
    # An empty answer is one only where text was recorded at all, and where it does not just call a tool.
    if answer or (asked and index is not None and not conversation.messages[index].tool_calls):
        signals |= {
            "output_chars": len(answer),
            "refused": is_refusal(answer),
            "repetitive": _loops(answer),
            "json_valid": _json_valid(answer, conversation.parameters_at(index or 0).get("response_format")),
            "cited": _cites(answer, conversation),
        }
    return signals


def _answer_in(reply: Message) -> str:
    """Some agents answer by calling a tool."""
    given = (call.function.arguments for call in reply.tool_calls if call.function.name in _ANSWER_TOOLS)
    return reply.content or as_text(unwrapped(decoded(next(given, ""))))


def _loops(answer: str) -> bool:
    """A model that loops does so to the end, so the tail is enough."""
    end = answer[-4 * _TAIL_BYTES :]
    if sum(end.count(end[at : at + _PROBE_CHARS]) > 2 for at in _PROBES) < 3:
        return False
    tail = " ".join(end.split()).encode()[-_TAIL_BYTES:]
    if len(tail) < _MIN_TAIL_BYTES or _LOOKS_LIKE_JSON.match(answer):
        return False
    # A small window, because setting up the default one costs more than the compressing.
    packer = zlib.compressobj(1, wbits=-10, memLevel=4)
    return len(packer.compress(tail) + packer.flush()) < _LOOP_RATIO * len(tail)


def _json_valid(answer: str, asked_for: Any) -> bool | None:
    demanded = isinstance(asked_for, dict) and asked_for.get("type") in ("json_object", "json_schema")
    fenced = None if demanded else _FENCED.match(answer)
    if not (demanded or fenced or _LOOKS_LIKE_JSON.match(answer)):
        return None
    try:
        parse_json(fenced[1] if fenced else answer)
    except ValueError:
        return False
    return True


def _cites(answer: str, conversation: Conversation) -> bool:
    if any(map(answer.__contains__, _CITATION_SIGNS)) and _CITATION.search(answer):
        return True
    bracketed = set(re.findall(r"[\[(]([^\[\]()]{1,100})[\])]", answer)) if conversation.retrievals else ()
    return any(passage.id in bracketed for each in conversation.retrievals for passage in each.passages)
