"""The base of every contract, and the marks that tell redaction what a string is.

Redaction treats every string as free text unless its field carries one of the marks, so a
field that someone forgets to mark is redacted rather than leaked.
"""

from enum import Enum
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, StringConstraints


class Contract(BaseModel):
    # Unknown fields are dropped: a newer producer may add some, and none may slip past redaction.
    model_config = ConfigDict(extra="ignore", frozen=True, hide_input_in_errors=True)


class Event(Contract):
    """A message on a topic. Subclasses name themselves in a literal `type` field."""

    def partition_key(self) -> str:
        """Events with the same key are handled in order, by one worker."""
        return ""


class Stamp(Contract):
    """Which step did something, and when."""

    step: str
    step_version: str
    step_trace_id: str
    at: AwareDatetime


class Mark(Enum):
    PSEUDONYM = "always stored as a keyed hash"
    IDENTIFIER = "stored as sent, or as a keyed hash if it holds personal data"
    OPAQUE = "hexadecimal digits, stored as sent"


Pseudonym = Annotated[str, Mark.PSEUDONYM]
Identifier = Annotated[str, Mark.IDENTIFIER]
Opaque = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]*$", max_length=64), Mark.OPAQUE]

Origin = Literal["live", "import"]
"""Live and imported requests have separate windows, so an import never seals a live one."""
