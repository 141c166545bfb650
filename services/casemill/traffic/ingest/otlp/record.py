"""A span or a log record in plain values, whichever encoding it came in."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from casemill.lib.bodies.shapes import Unreadable

Signal = Literal["traces", "logs"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_1980_NS = 315_532_800 * 10**9
_YEAR_2100_NS = 4_102_444_800 * 10**9
_HEX = re.compile("[0-9a-fA-F]*")
_BASE64 = {32: re.compile("[A-Za-z0-9+/]{22}=="), 16: re.compile("[A-Za-z0-9+/]{11}=")}


class SpanEvent(NamedTuple):
    name: str
    time_ns: int
    attributes: Mapping[str, Any]


@dataclass(slots=True, repr=False)
class Record:
    signal: Signal
    resource: Mapping[str, Any]
    scope: str
    name: str
    """A span's name, or a log record's event name."""
    attributes: Mapping[str, Any]
    trace_id: str
    span_id: str
    start_ns: int
    end_ns: int = 0
    parent_span_id: str = ""
    failed: bool = False
    status_message: str = ""
    dropped: int = 0
    """How many attributes the sender's SDK dropped."""
    events: Sequence[SpanEvent] = ()
    body: Any = None

    def check_ids(self) -> None:
        """Brings them into one spelling. A log record may be without."""
        self.trace_id = _hex_id(self.trace_id, 32, "trace id")
        self.span_id = _hex_id(self.span_id, 16, "span id")
        self.parent_span_id = _hex_id(self.parent_span_id, 16, "parent span id")
        if self.signal == "traces" and not (self.trace_id and self.span_id):
            raise Unreadable("it has no trace id or no span id")

    @property
    def started_at(self) -> datetime | None:
        """None from a clock that was never set."""
        if self.start_ns >= _YEAR_2100_NS:
            raise Unreadable("its time is after 2099")
        return (
            _EPOCH + timedelta(microseconds=self.start_ns // 1000) if self.start_ns >= _YEAR_1980_NS else None
        )

    @property
    def latency_ms(self) -> float | None:
        if not 0 < self.start_ns <= self.end_ns < _YEAR_2100_NS:
            return None
        return (self.end_ns - self.start_ns) // 1000 / 1000


def as_hex(text: str, digits: int) -> str | None:
    """An id of that size, from OTLP's hexadecimal or from the base64 that protobuf's own JSON has."""
    if len(text) == digits and _HEX.fullmatch(text):
        return text.lower()
    return base64.b64decode(text).hex() if _BASE64[digits].fullmatch(text) else None


def _hex_id(text: str, digits: int, name: str) -> str:
    """Empty for an id that is absent or all zeros."""
    if (found := text and as_hex(text, digits)) is None:
        raise Unreadable(f"its {name} is not {digits // 2} bytes ({digits} hexadecimal digits in JSON)")
    return found if found.strip("0") else ""
