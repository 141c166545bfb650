"""The leases under which tasks are labelled, and what a labeler is shown and may report."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, JsonValue

from casemill_contracts.api.base import Arguments, OpenAiMessage, Reply
from casemill_contracts.api.labels import Annotator, LabelChange
from casemill_contracts.base import FIRST
from casemill_contracts.chat import Retrieval

Leak = Literal["name", "contact", "address", "identifier", "payment", "secret", "other"]
"""What a privacy flag says was seen. It is stored, so it is no free text, into which the value would be copied."""


class TaskText(Reply):
    """What a labeler is shown. It says nothing of why the task was drawn, or of what others think."""

    task_id: str
    sample_id: str
    messages: tuple[OpenAiMessage, ...]
    answer_index: int | None
    tools: tuple[dict[str, JsonValue], ...]
    retrievals: tuple[Retrieval, ...]
    error_message: str | None
    passes_if: tuple[str, ...]


def _one_on_each_line(words: Any) -> Any:
    """A form's field has them all."""
    given = [words] if isinstance(words, str) else words
    if not isinstance(given, list | tuple) or not all(isinstance(each, str) for each in given):
        return words
    lines = [line for each in given for line in each.splitlines() if line.strip()]
    # A blank phrase must not pass for none, which withdraws a sample for good.
    return lines or ([] if words == "" else given)


class PrivacyFlag(Arguments):
    kind: Leak = "other"
    words: Annotated[
        tuple[Annotated[str, Field(max_length=500)], ...],
        BeforeValidator(_one_on_each_line),
        Field(max_length=20),
    ] = ()
    """The phrases that leaked, which are never stored. Without any, the sample is withdrawn with its session."""


class LeaseRequest(Arguments):
    annotator: Annotator | None = None
    """Whom an outside queue asks for, with a curator's token. By default, the token's name."""


class Lease(TaskText):
    guideline: str
    guideline_version: str
    codes: tuple[str, ...]
    """The failure codes that a label may have."""
    descriptions: dict[str, str]
    """Of those codes that have one."""
    lease_id: Annotated[str, FIRST]
    expires_at: datetime | None


class LeaseOffer(Reply):
    lease: Lease | None
    """Null when no task waits for this annotator."""


class LeaseRenewal(Reply):
    expires_at: datetime | None


class LabelSubmitted(Reply):
    label: LabelChange


class Done(Reply):
    """The call had its effect, and there is no more to say."""
