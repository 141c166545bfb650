"""A case as a row of a file: the form in which people write, import and export it."""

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
from casemill.lib.files.tables import column_name
from casemill.lib.files.values import moment
from casemill.review.curation.candidates import STUBS
from casemill.review.curation.derived import Change
from casemill.review.curation.tables.cases import CaseRow
from casemill_contracts.api.cases import ExportedCase, Risk, Synthetic, Tier
from casemill_contracts.chat import Exchange, Message, Recording, Retrieval, Setup
from casemill_contracts.checks import Check, Ending
from casemill_contracts.stubs import Stubs

CaseId = Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")]

RECORDING = set(Recording.model_fields)
CHECKS = {"required", "forbidden", "outcomes"}
_NESTED = (RECORDING | CHECKS | STUBS | {"slices", "change", "synthetic"}) - {"history_length", "agent"}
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
            more := sorted(fields.keys() & (RECORDING | {"input", "recording_passed"}))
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


def exported(case: CaseRow) -> ExportedCase:
    return ExportedCase(**dict(case), **dict(case.conversation), **dict(case.expectation))
