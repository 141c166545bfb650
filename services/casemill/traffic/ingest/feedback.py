"""Feedback records, and the feedback inside a request's record, from a program or from a spreadsheet."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from casemill.lib.bodies.shapes import Unreadable, as_dict, as_text
from casemill.lib.files import values
from casemill.lib.files.json_text import decoded
from casemill.traffic.ingest.native import Defaults, tidied
from casemill.traffic.ingest.scores import Scales, category_and_comment, score_of
from casemill_contracts.feedback import STARS, TARGETS, Feedback, NativeFeedback
from casemill_contracts.native import NativeRequest
from casemill_contracts.raw import Fragment

_CONTENT = [name for name in NativeFeedback.model_fields if name not in TARGETS]
_FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,39}")


def read_feedback(fields: Mapping[str, Any], defaults: Defaults, scales: Scales) -> Feedback:
    target = next((name for name in TARGETS if _has(fields, name)), None)
    if not target:
        raise Unreadable(f"it needs one of {', '.join(TARGETS)}")
    wanted = [target, *(name for name in _CONTENT if name not in _overruled(fields))]
    try:
        record = NativeFeedback.model_validate(tidied(fields, wanted, defaults, _typed))
    except ValidationError as error:
        raise Unreadable.of(error) from None
    said = category_and_comment(record.category, record.comment)
    name, value = record.type, None
    if record.value is not None:
        if not name:
            raise Unreadable("its value needs a type, such as rating")
        value = scales.share(name, record.value, record.scale)
    elif record.stars is not None:
        name = name or "rating"
        value = scales.share(name, record.stars, record.scale or STARS)
    elif not any(said.values()):
        raise Unreadable("it has no value, stars, category or comment")
    return Feedback(
        **record.model_dump(include={"source", "confidence", "timestamp", "session_id"}) | said,
        target="" if record.session_id else getattr(record, target),
        app=record.app or defaults.app,
        type=scales.type_of(name or ("category" if said["category"] else "comment")),
        value=value,
    )


def carried_feedback(fields: Mapping[str, Any], request: Fragment, scales: Scales) -> list[Feedback]:
    if not (given := tidied(fields, ["feedback"], Defaults(), _typed)):
        return []
    try:
        scores = NativeRequest.model_validate(given).feedback
    except ValidationError as error:
        raise Unreadable.of(error) from None
    return [
        Feedback(
            target=request.request_id or "",
            app=request.app,
            type=scales.type_of(name),
            value=scales.share(name, value),
            timestamp=request.started_at,
        )
        for name, value in scores.items()
    ]


def notice_values(fields: Mapping[str, Any], scales: Scales) -> None:
    """For a feedback record or a request's, before any record of its body is read."""
    if "value" in fields and not _has(fields, "scale"):
        scales.notice(as_text(fields.get("type")), fields["value"])
    for name, value in as_dict(fields.get("feedback")).items():
        scales.notice(name, value)


def ignored_fields(fields: Mapping[str, Any]) -> set[str]:
    """A key that does not look like a field's name could be someone's text, and is not repeated."""
    names = (fields.keys() - NativeFeedback.model_fields.keys()) | _overruled(fields)
    return {name if _FIELD_NAME.fullmatch(name) else "(other)" for name in names if _has(fields, name)}


def _has(fields: Mapping[str, Any], name: str) -> bool:
    return not values.is_blank(fields.get(name))


def _overruled(fields: Mapping[str, Any]) -> set[str]:
    return {"stars"} if _has(fields, "value") else set()


def _typed(name: str, value: Any) -> Any:
    match name:
        case "confidence" | "stars":
            return values.number(value)
        case "value":
            return score_of(value)
        case "feedback":
            return {
                kind: score_of(each) for kind, each in as_dict(value).items() if not values.is_blank(each)
            }
        case "scale":
            return decoded(value)
        case "category" | "comment":
            return ", ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    return value
