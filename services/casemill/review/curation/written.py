"""Cases as people write, edit, import and export them."""

import json
from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from casemill.lib.bodies.calls import to_tools
from casemill.lib.bodies.columns import NAMES, Columns
from casemill.lib.bodies.logged import folded
from casemill.lib.bodies.messages import to_messages
from casemill.lib.bodies.shapes import Unreadable, as_list
from casemill.lib.errors import BadInput
from casemill.lib.files.tables import column_name
from casemill.lib.files.values import moment
from casemill.lib.ids import derive_id
from casemill.platform.stage import Context
from casemill.privacy.known_values import KnownValues
from casemill.review.curation import candidates
from casemill.review.curation.candidates import STUBS
from casemill.review.curation.derived import Change, changed
from casemill.review.curation.tables.cases import CaseRow
from casemill_contracts.api.cases import ExportedCase, Risk, Synthetic, Tier
from casemill_contracts.base import Contract
from casemill_contracts.chat import Conversation, Exchange, Message, Recording, Retrieval, Setup
from casemill_contracts.checks import Check, Ending, Expectation
from casemill_contracts.outputs import Output
from casemill_contracts.stubs import Stubbed, Stubs

CaseId = Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")]

_RECORDING = set(Recording.model_fields)
_CHECKS = {"required", "forbidden", "outcomes"}
_NESTED = (_RECORDING | _CHECKS | STUBS | {"slices", "change", "synthetic"}) - {"history_length", "agent"}
_TEXT_COLUMNS = {
    name for field in ("messages", "system", "prompt", "response", "tools") for name in NAMES[field]
}
_OF_A_CALL = ("timestamp", "model", "usage", "input_tokens", "output_tokens", "latency_ms", "cost_usd")
"""A log has these beside the text, and a case has no use for them."""
_IGNORED = {
    *("content_hash", "request_id", "snapshot_id", "group_id", "split"),
    *(name for field in _OF_A_CALL for name in NAMES[field]),
}
_SYNONYMS = {"id": "case_id", "parent": "parent_id"}


class WrittenCase(BaseModel):
    """A new case, or changes to the one with this id: a field that is left out stays as it was."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, coerce_numbers_to_str=True)

    case_id: CaseId | None = None
    case_version: int | None = None
    """The version that the row was copied from, as an export has it."""
    parent_id: CaseId | None = None
    sample_id: str | None = Field(default=None, pattern=r"^smp_[0-9a-f]{20}$")
    """The sample whose text a new case copies, as an export has it. Erasing that reaches the copy too."""
    change: Change | None = None
    """Derives the case from its parent. Without `required` or `outcomes` it expects the same outcome."""
    synthetic: Synthetic | None = None
    """The mark of a derived case, as an export has it."""
    input: str | None = None
    """Short for one user message."""
    messages: tuple[Message, ...] | None = None
    history_length: int | None = Field(default=None, ge=0)
    side_exchanges: tuple[Exchange, ...] | None = None
    tools: tuple[dict[str, JsonValue], ...] | None = None
    parameters: dict[str, JsonValue] | None = None
    retrievals: tuple[Retrieval, ...] | None = None
    agent: str | None = None
    setups: tuple[Setup, ...] | None = None
    recording_passed: bool | None = None
    reference: str | None = None
    required: tuple[Check, ...] | None = None
    forbidden: tuple[Check, ...] | None = None
    outcomes: tuple[Ending, ...] | None = None
    stubs: Stubs | None = None
    shared_stubs: Stubs | None = None
    tenant: str | None = None
    slices: dict[str, str] | None = None
    tier: Tier | None = None
    risk: Risk | None = None
    owner: str | None = Field(default=None, max_length=100)
    review_on: date | None = None
    training_granted: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_files_spell_it(cls, row: Any) -> Any:
        if not isinstance(row, Mapping):
            return row
        named = {column_name(str(key)): value for key, value in row.items() if value not in (None, "")}
        fields = {_SYNONYMS.get(key, key): value for key, value in named.items() if key not in _IGNORED}
        try:
            fields = _with_its_text(fields)
        except Unreadable as error:
            raise ValueError(str(error)) from None
        if fields.keys() & {"change", "synthetic"} and "parent_id" not in fields:
            raise ValueError("a derived case needs its parent")
        if "change" in fields and (
            more := sorted(fields.keys() & (_RECORDING | {"input", "recording_passed"}))
        ):
            raise ValueError(f"a derived case differs from its parent by its change alone; remove {more[0]}")
        return {name: _cell(name, value) for name, value in fields.items()}

    @property
    def is_whole(self) -> bool:
        """Whether it states a case from scratch, as a file of written cases does."""
        return self.case_version is None and bool(self.given({"input", "messages", "change"}))

    def given(self, names: set[str]) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def _with_its_text(fields: dict[str, Any]) -> dict[str, Any]:
    """Reads a row's text as `casemill run` does. Any column that is left over is refused later."""
    columns = Columns({})
    text = {name: value for name, value in fields.items() if name in _TEXT_COLUMNS}
    record = columns.plain(text)
    rest = {name: value for name, value in fields.items() if name not in text or name in columns.unused}
    if {"prompt", "messages"} <= record.keys():
        raise ValueError("give input or messages, not both")
    if not record.keys() & {"prompt", "messages"}:
        return fields
    if record.keys() <= {"messages", "tools"} and _is_chat_form(record["messages"]):
        return rest | record  # validated strictly, so that a mistyped key is named
    tools = {"tools": record.pop("tools")} if "tools" in record else {}
    read = folded(record)
    messages = to_messages(read.get("messages"))
    rest = (
        {"tools": to_tools(read.get("tools")) or None, "parameters": read.get("parameters") or None}
        | rest
        | tools
    )
    if causes := [cause for each in messages for cause in each.unread]:
        raise ValueError(f"part of its text is not understood ({causes[0]})")
    if "prompt" in record and [(each.role, each.media) for each in messages] == [("user", ())]:
        # A case without an id is known by its input, so plain text stays exactly as it was written.
        is_plain = isinstance(prompt := record["prompt"], str) and not prompt.lstrip().startswith(("[", "{"))
        return rest | {"input": prompt if is_plain else messages[0].content}
    return rest | {"messages": messages}


def _is_chat_form(messages: Any) -> bool:
    """Also whatever is too broken to be another form, so that the error is about that."""
    return not any(isinstance(each, dict) and "role" not in each for each in as_list(messages)) and not (
        isinstance(messages, str) and messages.startswith("[{'")
    )


def _cell(name: str, value: Any) -> Any:
    if name == "review_on":
        try:
            return moment(value).date()
        except ValueError:
            raise ValueError("review_on is not an unambiguous date; write it as 2024-12-31") from None
    if not isinstance(value, str):
        return value
    if name in _NESTED:
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            raise ValueError(f"{name} must be a list or a mapping, or the JSON of one") from None
    return value.strip().lower() if name in ("tier", "risk") else value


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
    recording = written.given(_RECORDING)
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
        expectation=expectation.model_copy(update=written.given(_CHECKS)),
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
    fields |= written.given(candidates.STEWARDSHIP | {"synthetic"})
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
        _RECORDING | _CHECKS | STUBS | {"input", "reference", "recording_passed"}
    ):
        content = _content(written, previous).redacted(context)
        fields |= _tested(written, content, previous) | dict(content.stubbed)
    if mark := fields.get("synthetic"):
        fields["synthetic"] = mark.model_copy(update={"change": redactor.identifier(mark.change)})
    return candidates.next_version(previous, now, **fields)


def _derived(context: Context, written: WrittenCase, change: Change, parent: CaseRow) -> dict[str, Any]:
    same = not (written.required or written.outcomes)
    expectation = Expectation(**written.given(_CHECKS))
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


def exported(case: CaseRow) -> ExportedCase:
    return ExportedCase(**dict(case), **dict(case.conversation), **dict(case.expectation))
