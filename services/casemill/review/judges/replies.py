"""Reading a judge's reply. What is not exactly a verdict is invalid, and never a score."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from casemill.review.judges.tables.verdicts import Answer
from casemill_contracts.api.judges import QuestionForm

_GAP = re.compile(r"\.{3}|…|\n")
_EMPTY = "the reply is empty"
_MALFORMED = "the reply is not one JSON object with evidence, reason and verdict"
_UNKNOWN = "the verdict is none of those offered"
_MISQUOTED = "the evidence is not in the judged text"
CUT_OFF = "the reply was cut off; raise parameters.max_tokens"
FAULTS = (_EMPTY, _MALFORMED, _UNKNOWN, _MISQUOTED, CUT_OFF)


class ParsedReply(NamedTuple):
    answer: Answer
    reason: str
    evidence: str = ""


def read(text: str, form: QuestionForm, material: dict[str, Any]) -> ParsedReply:
    """The whole reply must be the object: one found inside it could have been copied from the judged text."""
    text = text.strip()
    if text.startswith("<think>"):
        text = text.partition("</think>")[2].strip()
    if text.startswith("```"):
        text = text.strip("`").removeprefix("json")
    if not text:
        return ParsedReply("invalid", _EMPTY)
    try:
        reply = json.loads(text, object_pairs_hook=_once_each)
    except (ValueError, RecursionError):
        reply = None
    match reply:
        case {"verdict": str(verdict), "reason": str(reason), "evidence": str(evidence)}:
            schema: Any = form.reply_schema
            allowed = {each.lower(): each for each in schema["properties"]["verdict"]["enum"]}
            answer = allowed.get(verdict.strip().lower().replace(" ", "_"))
            if answer is None:
                return ParsedReply("invalid", _UNKNOWN)
            # JSON can spell half of a surrogate pair, which no store would take.
            reason, evidence = (each.encode(errors="replace").decode() for each in (reason, evidence))
            if not _quotes(evidence, material):
                return ParsedReply("invalid", f"{_MISQUOTED}: {evidence}")
            return ParsedReply(answer, reason, evidence)
    return ParsedReply("invalid", _MALFORMED)


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any] | None:
    return found if len(found := dict(pairs)) == len(pairs) else None


def _quotes(evidence: str, material: dict[str, Any]) -> bool:
    """Spacing, punctuation and case may differ, and an ellipsis may stand for a gap."""
    judged = {key: value for key, value in material.items() if key not in ("criterion", "criteria")}
    # It may quote the words, or the JSON around them.
    text = _letters(" ".join((*_strings(judged), json.dumps(judged, ensure_ascii=False))))
    return all(_letters(part) in text for part in _GAP.split(evidence))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    else:
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
