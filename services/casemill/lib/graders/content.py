"""Whether an answer can be the recorded one in other words. It catches the plainly wrong, no more."""

import json
import re
from contextlib import suppress

from casemill.lib.text.placeholders import PLACEHOLDER
from casemill.lib.text.refusal import is_refusal
from casemill.lib.text.words import words
from casemill_contracts.chat import Conversation
from casemill_contracts.outputs import Output

_MIN_SHARED = 0.15
_WEIGHTY_TERMS = 8
_STEM = 5
_LIST_NUMBER = re.compile(r"^\W*\d{1,2}[.)、](?!\d)", re.MULTILINE)
_FIGURE = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_COMMON = re.compile(
    "assist|certainly|glad|happy|hello|help|hi|sure|thank|thanks|"
    "a|about|all|also|am|an|and|any|are|as|at|be|been|but|by|can|could|d|did|do|does|for|from|had|has|"
    "have|here|how|i|if|in|is|it|its|let|like|ll|m|may|me|more|my|need|of|on|once|or|our|please|re|s|so|t|"
    "that|the|their|them|then|there|these|they|this|to|us|ve|was|we|were|what|when|which|will|with|would|"
    "you|your|的|了|吗|呢|吧|啊|是|在|和|我|你|您|我们|有|请|会|可以|这|那"
)


def content_disagreement(output: Output, recording: Conversation) -> str | None:
    recorded = Output.recorded(recording)
    theirs, ours = "\n".join(recorded.texts), "\n".join(output.texts)
    if not ours:
        # Words that only accompany a tool call are a matter of style.
        answered = any(reply.content and not reply.tool_calls for reply in recorded.replies)
        return "gave no answer" if answered else None
    if (their_json := _json_strings(recorded.answer)) and (our_json := _json_strings(output.answer)):
        # Keys are the format's business, and a score will never be the same twice.
        return _disagreement(their_json, our_json, recording)
    # In a long conversation the rest would outweigh a wrong last answer, unless that is a mere goodbye.
    weighty = len(recorded.texts) > 1 and len(_terms(recorded.answer)) >= _WEIGHTY_TERMS
    last = (
        weighty
        and not recorded.replies[-1].tool_calls
        and _disagreement(recorded.answer, output.answer, recording)
    )
    return last or _disagreement(theirs, ours, recording)


def _disagreement(theirs: str, ours: str, recording: Conversation) -> str | None:
    if is_refusal(theirs) and is_refusal(ours):
        return None
    given = _figures(recording.user_text)
    their_figures, our_figures = _figures(theirs) - given, _figures(ours) - given
    if their_figures.isdisjoint(our_figures):
        if their_figures and our_figures:
            return "states other figures than production"
        if their_figures & _figures(_evidence(recording)):
            return "leaves out every figure that production looked up"
    their_terms, our_terms = _terms(theirs), _terms(ours)
    shared = len(their_terms & our_terms)
    if their_terms and shared < max(1, _MIN_SHARED * min(len(their_terms), len(our_terms))):
        return "has next to nothing in common with the recorded answer"
    return None


def _json_strings(text: str) -> str:
    """The text values of a JSON object, at any depth."""
    found: list[str] = []
    with suppress(ValueError, RecursionError):
        json.loads(
            text, object_hook=lambda pairs: found.extend(v for v in pairs.values() if isinstance(v, str))
        )
    return "\n".join(found)


def _evidence(recording: Conversation) -> str:
    results = [message.content or "" for message in recording.messages if message.role == "tool"]
    passages = [passage.text for retrieval in recording.retrievals for passage in retrieval.passages]
    return "\n".join(results + passages)


def _figures(text: str) -> set[float]:
    text = _LIST_NUMBER.sub("", PLACEHOLDER.sub("", text))
    return {float(figure.replace(",", "")) for figure in _FIGURE.findall(text)}


def _terms(text: str) -> set[str]:
    found = words(PLACEHOLDER.sub(r" \g<hash> ", text))
    return {word.removesuffix("s")[:_STEM] for word in found if not _COMMON.fullmatch(word)}
