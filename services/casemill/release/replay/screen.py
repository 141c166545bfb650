"""Redacting what an engine or an agent says, after noting what it leaked."""

from pydantic_core import to_json

from casemill.lib.engines.faults import Fault
from casemill.platform.stage import Context
from casemill.privacy import spans
from casemill.privacy.placeholders import placeholder
from casemill.release.replay.tables.manifest import RunCase
from casemill_contracts.base import Contract
from casemill_contracts.chat import Conversation, Message, Retrieval
from casemill_contracts.checks import Expectation
from casemill_contracts.stubs import SessionRead, Stub

DETAIL_CHARACTERS = 300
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


class _Expected(Material):
    """A word that a check looks for must not be taken for a name."""

    expectation: Expectation


class Screen:
    def __init__(self, context: Context, case: RunCase, prompts: str = "") -> None:
        self._redactor, self._key = context.redactor, context.key
        self._material, self._prompts = Material(**dict(case)), prompts
        self._expected = _Expected(**dict(case))

    def message(self, reply: Message, deep: bool = False) -> tuple[Message, tuple[str, ...]]:
        """The redacted reply, and the types of the personal values that are in neither case nor prompts.

        A model has seen only redacted text. The user's own code may have read any, and needs the `deep` pass.
        """
        if self._redactor.model(reply, deep) == reply:
            return reply, ()
        known = to_json([self._material, self._prompts]).decode()
        texts = [reply.content or "", *(call.function.arguments for call in reply.tool_calls)]
        found = [
            (span.type, text[span.start : span.end]) for text in texts for span in self._redactor.find(text)
        ]
        leaks = {
            kind
            for kind, value in found
            if kind not in _HARMLESS
            and value not in known
            and placeholder(self._key, kind, value) not in known
        }
        may_stay = self._expected if deep else self._material
        return self._redactor.reply(reply, may_stay, deep), tuple(sorted(leaks))

    def retrieval(self, retrieval: Retrieval) -> Retrieval:
        return self._redactor.model(retrieval, deep=True)

    def text(self, text: str, deep: bool = False) -> str:
        try:
            return text and self._redactor.text(text, deep)
        except spans.Unredactable:
            return ""

    def failure(self, error: Fault | spans.Unredactable, deep: bool) -> dict[str, str]:
        """The fields of a result whose attempt ended in this."""
        if isinstance(error, spans.Unredactable):
            return {"status": "evaluator_failed", "reason": "unredactable"}
        detail = self.text(error.detail, deep)[:DETAIL_CHARACTERS]
        return {"status": error.status, "reason": error.reason, "detail": detail}
