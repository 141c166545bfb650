"""Making a version of a case from a written row, with its text redacted."""

from typing import Any

from casemill.lib.errors import BadInput
from casemill.lib.ids import derive_id
from casemill.platform.stage import Context
from casemill.privacy.known_values import KnownValues
from casemill.review.curation import candidates
from casemill.review.curation.candidates import STUBS
from casemill.review.curation.derived import Change, changed
from casemill.review.curation.tables.cases import CaseRow
from casemill.review.curation.written import CHECKS, RECORDING, WrittenCase
from casemill_contracts.api.cases import Synthetic
from casemill_contracts.base import Contract
from casemill_contracts.chat import Conversation, Message
from casemill_contracts.checks import Expectation
from casemill_contracts.outputs import Output
from casemill_contracts.stubs import Stubbed


class Content(Contract):
    """All the text of a case, so that a value found in one part is removed from the others."""

    conversation: Conversation
    expectation: Expectation
    reference: str | None
    stubbed: Stubbed

    @classmethod
    def of(cls, case: CaseRow) -> "Content":
        return cls(**dict(case), stubbed=Stubbed(**dict(case)))

    def redacted(self, context: Context) -> "Content":
        """A stub may spell out a value for which the conversation has had a placeholder all along."""
        content = context.redactor.model(self, deep=True)
        stubbed = KnownValues(context.key, content.conversation).removed_from(content.stubbed)
        return content.model_copy(update={"stubbed": stubbed})


def _stubbed(written: WrittenCase, before: CaseRow | None) -> Stubbed:
    return Stubbed(**(dict(before) if before else {}) | written.given(STUBS))


def _content(written: WrittenCase, previous: CaseRow | None) -> Content:
    recording = written.given(RECORDING)
    if written.input is not None:
        kept = previous.conversation.messages if previous else ()
        prompt = [message for message in kept if message.role in ("system", "developer")]
        recording["messages"] = (*prompt, Message(role="user", content=written.input))
    if messages := recording.get("messages"):
        asked = [at for at, message in enumerate(messages, 1) if message.role == "user"]
        recording.setdefault("history_length", max(asked, default=0))
    elif previous is None:
        raise BadInput("no case has that id, and a new one needs input or messages")
    if previous and messages and len(messages) != len(previous.conversation.messages):
        recording.setdefault("setups", ())  # they go by the positions of the earlier messages
    conversation = (previous.conversation if previous else Conversation()).model_copy(update=recording)
    if conversation.history_length > len(conversation.messages):
        raise BadInput("history_length is more than the number of messages")
    expectation = previous.expectation if previous else Expectation()
    return Content(
        conversation=conversation,
        expectation=expectation.model_copy(update=written.given(CHECKS)),
        reference=written.reference or (previous.reference if previous else None),
        stubbed=_stubbed(written, previous),
    )


def id_of(context: Context, written: WrittenCase) -> str:
    """A case without an id is known by its input, so importing a file again changes nothing."""
    if written.case_id:
        return context.redactor.identifier(written.case_id)
    known_by = {"parent_id", "change"} if written.change else {"input", "messages"}
    asked = written.model_dump_json(include=known_by, exclude_defaults=True)
    return derive_id("case", context.key.digest("case", asked))


def from_written(
    context: Context, written: WrittenCase, previous: CaseRow | None, parent: CaseRow | None, by: str
) -> CaseRow:
    """Redacts what is new; the id must be the one to store. Raises BadInput if the case is incomplete."""
    now, redactor = context.now(), context.redactor
    fields: dict[str, Any] = {"case_id": written.case_id}
    if previous is None:
        review_on = (now + context.settings.curation.review_after).date()
        fields |= {"owner": by, "review_on": review_on, "arrived_at": now} | written.given({"sample_id"})
        if parent and written.change:
            fields |= parent.model_dump(include={"slices", "tier", "risk", "tenant"})
            if parent.kept_from <= now:  # a copy of the text expires with the text
                fields["arrived_at"] = parent.arrived_at
    fields |= written.given(candidates.METADATA | {"synthetic"})
    if written.slices is not None:
        fields["slices"] = {redactor.identifier(k): redactor.identifier(v) for k, v in written.slices.items()}
    if written.tenant and not (previous and previous.sample_id):
        fields["tenant"] = redactor.identifier(written.tenant)
    if parent:
        fields["parent_id"] = parent.case_id
        if parent.sample_id and not (previous and previous.sample_id):
            # It derives from the parent's text, so whatever erases or withdraws that reaches it too.
            fields |= parent.model_dump(
                include={"sample_id", "request_id", "session_id", "user_id", "tenant"}
            )
    if parent and written.change:
        fields |= _derived(context, written, written.change, parent)
    elif previous is None or written.given(
        RECORDING | CHECKS | STUBS | {"input", "reference", "recording_passed"}
    ):
        content = _content(written, previous).redacted(context)
        fields |= _tested(written, content, previous) | dict(content.stubbed)
    if mark := fields.get("synthetic"):
        fields["synthetic"] = mark.model_copy(update={"change": redactor.identifier(mark.change)})
    return candidates.next_version(previous, now, **fields)


def _derived(context: Context, written: WrittenCase, change: Change, parent: CaseRow) -> dict[str, Any]:
    same = not (written.required or written.outcomes)
    expectation = Expectation(**written.given(CHECKS))
    if same:
        forbidden = (*parent.expectation.forbidden, *expectation.forbidden)
        expectation = parent.expectation.model_copy(update={"forbidden": forbidden})
    content = Content(
        conversation=changed(parent.conversation, change, same_outcome=same),
        expectation=expectation,
        reference=written.reference or (parent.reference if same else None),
        stubbed=_stubbed(written, parent),
    ).redacted(context)
    return {
        "conversation": content.conversation,
        "expectation": content.expectation,
        "reference": content.reference,
        **dict(content.stubbed),
        "recording_passed": same and parent.recording_passed,
        "unreplayable": parent.unreplayable,
        "synthetic": Synthetic(change=change.name or change.edit, expects="same" if same else "different"),
    }


def _tested(written: WrittenCase, content: Content, previous: CaseRow | None) -> dict[str, Any]:
    recorded = Output.recorded(content.conversation)
    passed = written.recording_passed
    # Only a label can say whether production's answer was good.
    if previous and (previous.label_id or (passed is None and previous.conversation == content.conversation)):
        passed = previous.recording_passed
    passed = bool(recorded.replies) and passed is not False
    reference = content.reference or (recorded.answer if passed else "") or None
    expectation = content.expectation
    if expectation.is_empty:
        expectation = candidates.implied_checks(content.conversation, passed, reference)
    rewritten = previous is None or previous.conversation.messages != content.conversation.messages
    return {
        "conversation": content.conversation,
        "expectation": expectation,
        "reference": reference,
        "recording_passed": passed,
    } | ({"unreplayable": ""} if rewritten else {})
