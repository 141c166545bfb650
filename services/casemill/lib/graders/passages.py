"""Which passages were retrieved for an answer, and which of them the model was given."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from casemill.lib.text.decoding import Decoded
from casemill.lib.text.words import fold
from casemill_contracts.chat import Conversation, Message, Passage, Retrieval
from casemill_contracts.outputs import Output

_OPENING_CHARACTERS = 120
"""Applications shorten passages, so one is known in a prompt by its opening."""


class Sources(NamedTuple):
    retrieved: list[Passage]
    given: list[Passage]
    """In the order in which the model read them."""


def squeezed(text: str) -> str:
    """Only letters and digits, so that a passage is found again inside JSON or a template."""
    return re.sub(r"[\W_]+", "", fold(Decoded(text).text))


def retrievals_of(output: Output, recording: Conversation) -> tuple[Retrieval, ...]:
    return recording.retrievals if output.retrievals is None else output.retrievals


def sources(output: Output, recording: Conversation) -> Sources | None:
    """None if no retrieval is known, which is not the same as one that found nothing."""
    if not (retrievals := retrievals_of(output, recording)):
        return None
    retrieved = _distinct(passage for each in retrievals for passage in each.passages)
    if output.retrievals is not None or not in_prompt(retrieved, recording.messages):
        return Sources(retrieved, ranked(retrievals))
    given = in_prompt(retrieved, [*recording.opening, *output.messages])
    # Production got them from a tool, and this output never called it.
    return Sources(retrieved if given else [], given)


def ranked(retrievals: Sequence[Retrieval]) -> list[Passage]:
    """The passages that are left once each reranking has replaced the retrievals that it chose from."""
    kept: list[Retrieval] = []
    for retrieval in retrievals:
        earlier = [each for each in kept if retrieval.query in (each.query, "")]
        offered = {_key(passage) for each in earlier for passage in each.passages}
        if retrieval.passages and offered.issuperset(map(_key, retrieval.passages)):
            kept = [each for each in kept if each not in earlier]
        kept.append(retrieval)
    return _distinct(passage for each in kept for passage in each.passages)


def in_prompt(passages: Sequence[Passage], messages: Sequence[Message]) -> list[Passage]:
    """Those whose text the messages hold, in that order."""
    passages = _distinct(passages)
    prompt = squeezed("\n".join(each.content or "" for each in messages if each.role != "assistant"))
    texts = [squeezed(passage.text) for passage in passages]
    whole = {text[:_OPENING_CHARACTERS] for text in texts if text in prompt}
    # Chunks of one document may share a long heading, and then the opening proves nothing.
    sought = [text if text[:_OPENING_CHARACTERS] in whole else text[:_OPENING_CHARACTERS] for text in texts]
    found = [(prompt.find(text), number) for number, text in enumerate(sought) if text]
    return [passages[number] for at, number in sorted(found) if at >= 0]


def _key(passage: Passage) -> tuple[str, str]:
    return passage.id, passage.text


def _distinct(passages: Iterable[Passage]) -> list[Passage]:
    return list({_key(passage): passage for passage in passages}.values())
