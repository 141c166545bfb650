"""Redacting what an engine or an agent says, after noting what it leaked."""

from pydantic_core import to_json

from casemill.platform.stage import Context
from casemill.privacy import spans
from casemill.privacy.placeholders import placeholder
from casemill_contracts.base import Contract
from casemill_contracts.chat import Conversation, Message
from casemill_contracts.stubs import SessionRead, Stub

# Models make up names, places and example addresses all the time, and those tell nothing about anyone.
_HARMLESS = frozenset(
    {spans.PERSON, spans.USERNAME, spans.ADDRESS, spans.BIRTH_DATE, spans.IP, spans.CUSTOMER}
)


class Material(Contract):
    """The redacted text that a candidate may be shown of a case."""

    conversation: Conversation
    stubs: tuple[Stub, ...] = ()
    shared_stubs: tuple[Stub, ...] = ()
    session_reads: tuple[SessionRead, ...] = ()


def screened(
    context: Context, reply: Message, material: Material, system_prompt: str | None
) -> tuple[Message, tuple[str, ...]]:
    """The redacted reply, and the types of the personal values that are in neither material nor prompt."""
    if context.redactor.model(reply) == reply:
        return reply, ()
    known = to_json([material, system_prompt]).decode()
    texts = [reply.content or "", *(call.function.arguments for call in reply.tool_calls)]
    found = [
        (span.type, text[span.start : span.end]) for text in texts for span in context.redactor.find(text)
    ]
    leaks = {
        kind
        for kind, value in found
        if kind not in _HARMLESS and value not in known and placeholder(context.key, kind, value) not in known
    }
    return context.redactor.reply(reply, material), tuple(sorted(leaks))
