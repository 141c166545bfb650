"""Feedback as applications send it, and as ingest hands it on."""

import math
import re
from typing import Annotated, Any

from pydantic import AwareDatetime, BeforeValidator, Field

from casemill_contracts.base import IF_GIVEN, Contract, Identifier, Pseudonym
from casemill_contracts.native import Name, NativeRecord, Share

STARS = (1.0, 5.0)
SHARE = (0.0, 1.0)
TARGETS = ("request_id", "trace_id", "run_id", "span_id", "observation_id", "session_id")
"""The fields that say what feedback is about. Of several, the first counts."""

_NAMED_SCALES = {"stars": STARS, "thumbs": SHARE, "percent": (0.0, 100.0)}
_NUMBER = r"([+-]?\d+(?:\.\d+)?)"
_RANGE = re.compile(rf"\[?{_NUMBER} *(?:-|–|\.\.|to|,) *{_NUMBER}\]?(?: *stars)?")
_LONGEST_FROM_ONE = 7


def scale_of(spelled: Any) -> tuple[float, float]:
    """The values that stand for 0 and for 1."""
    if isinstance(spelled, str):
        text = spelled.strip().lower()
        span = _RANGE.fullmatch(text)
        spelled = span.groups() if span else _NAMED_SCALES.get(text) or text.removesuffix("stars")
    if isinstance(spelled, dict):
        spelled = (spelled.get("min"), spelled.get("max"))
    try:
        if not isinstance(spelled, list | tuple):
            spelled = (1 if 1 < float(spelled) <= _LONGEST_FROM_ONE else 0, spelled)
        low, high = map(float, spelled)
        if low != high and math.isfinite(high - low):
            return low, high
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError('must give the worst and the best value, such as "1-5" or [0, 10]')


Scale = Annotated[
    tuple[float, float],
    BeforeValidator(scale_of, json_schema_input_type=tuple[float, float] | dict[str, float] | str | float),
]


class NativeFeedback(NativeRecord):
    """One signal about a request or a session: a value, a category, a comment, or several of those.

    It may arrive before the request does.
    """

    request_id: Name | None = None
    """The request's id, or the id of its trace, of one of its spans or of one of its model responses."""
    trace_id: Name | None = None
    """Another name for `request_id`, as are the next three."""
    run_id: Name | None = None
    span_id: Name | None = None
    observation_id: Name | None = None
    session_id: Name | None = None
    """If no request is named, it counts for the session's last request that began before it was given."""
    app: Name | None = None
    """Without it, the feedback belongs to that id in any application."""
    type: Name | None = None
    """Such as rating, retry, edit, handoff, task_success, complaint, safety_block or judge. A `value` needs one."""
    value: float | bool | None = None
    """From 0 to 1 unless it has a scale, and -1 is a thumb down.
    For a rating or a score 1 is good. For the others, 1 says that it happened."""
    scale: Scale | None = None
    """The worst and the best value: `[1, 5]`, `"1-5"`, `{"min": 1, "max": 5}`, `5` or `"stars"`."""
    stars: float | None = None
    """A rating from 1 to 5, in place of `value`."""
    category: str | None = None
    """A label of up to three words, such as `too_slow`. Anything longer is kept as a comment."""
    comment: str | None = None
    """It is redacted, and kept as text."""
    timestamp: AwareDatetime | None = None
    """When it was given. Without it, a record that is the same as an earlier one is taken for a retry."""
    source: Name = "user"
    confidence: Share = 1.0


class Feedback(Contract):
    """A signal about a request. It is not a label."""

    target: Identifier
    """An id of the request, its trace, a span or a model response. Empty if it is about a session."""
    app: Identifier | None = None
    type: Identifier
    value: float | None = Field(default=None, ge=0, le=1)
    source: Identifier = "user"
    confidence: float = Field(default=1.0, ge=0, le=1)
    timestamp: AwareDatetime | None = None
    tenants: tuple[Identifier, ...] = ()
    """Set by ingest if the sender is limited to tenants. It then counts only for their requests."""
    session_id: Annotated[Pseudonym | None, IF_GIVEN] = None
    category: Annotated[Identifier | None, IF_GIVEN] = None
    comment: Annotated[str | None, IF_GIVEN] = None
