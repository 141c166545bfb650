"""Feedback records, and the feedback inside a request's record, from a program or from a spreadsheet."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from casemill.lib.bodies.shapes import Unreadable, as_dict, as_text
from casemill.lib.files import values
from casemill.lib.files.json_text import decoded
from casemill.traffic.ingest.native import Defaults, tidied
from casemill.traffic.ingest.scores import Scales, category_and_comment, feedback_type, score_of
from casemill_contracts.feedback import STARS, TARGETS, Feedback, NativeFeedback, Scale, scale_of
from casemill_contracts.native import NativeRequest
from casemill_contracts.raw import Fragment

_CONTENT = [name for name in NativeFeedback.model_fields if name not in TARGETS]
_FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,39}")
_OUT_OF = re.compile(
    r"(\d{1,3}(?:[.,]\d{1,3})?) ?(?:(?:/|of|out of) ?([1-9]\d{0,2})(?: stars)?|stars?)", re.IGNORECASE
)
_DRAWN = re.compile("([★⭐]{1,10})(☆{0,9})")


def split_verdicts(fields: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """A record with both a value and stars is two. The stars are the rating, unless the value is."""
    if not (_has(fields, "value") and _has(fields, "stars")):
        return [fields]
    kind = "stars" if feedback_type(as_text(fields.get("type"))) == "rating" else "rating"
    of_the_value = dict.fromkeys(("value", "scale", "category", "comment"))
    # The value comes last, so it stands if the settings make the two one type.
    return [{**fields, **of_the_value, "type": kind}, {**fields, "stars": None}]


def read_feedback(fields: Mapping[str, Any], defaults: Defaults, scales: Scales) -> Feedback:
    target = next((name for name in TARGETS if _has(fields, name)), None)
    if not target:
        raise Unreadable(f"it needs one of {', '.join(TARGETS)}")
    try:
        given = tidied(fields, [target, *_CONTENT], defaults, _typed)
        own = _own_scale(fields.get("value")) or _own_scale(fields.get("stars"))
        record = NativeFeedback.model_validate(given | ({"scale": own} if own else {}))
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
        own = {name: _own_scale(value) for name, value in as_dict(fields["feedback"]).items()}
    except ValidationError as error:
        raise Unreadable.of(error) from None
    return [
        Feedback(
            target=request.request_id or "",
            app=request.app,
            type=scales.type_of(name),
            value=scales.share(name, value, own.get(name)),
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
    names = fields.keys() - NativeFeedback.model_fields.keys()
    return {name if _FIELD_NAME.fullmatch(name) else "(other)" for name in names if _has(fields, name)}


def _has(fields: Mapping[str, Any], name: str) -> bool:
    return not values.is_blank(fields.get(name))


def _out_of(value: Any) -> tuple[Any, int | None]:
    """The number and the best one, of a value such as `4/5` or `★★★★☆`. Any other is left as it is."""
    text = value.strip().replace("\ufe0f", "") if isinstance(value, str) else ""
    if found := _OUT_OF.fullmatch(text):
        return found[1], int(found[2] or STARS[1])
    if found := _DRAWN.fullmatch(text):
        return len(found[1]), len(text) if found[2] else int(STARS[1])
    return value, None


def _own_scale(value: Any) -> Scale | None:
    best = _out_of(value)[1]
    return None if best is None else scale_of(best)


def _typed(name: str, value: Any) -> Any:
    match name:
        case "confidence":
            return values.number(value)
        case "stars":
            return values.number(_out_of(value)[0])
        case "value":
            return score_of(_out_of(value)[0])
        case "feedback":
            return {
                kind: _typed("value", each)
                for kind, each in as_dict(value).items()
                if not values.is_blank(each)
            }
        case "scale":
            return decoded(value)
        case "category" | "comment":
            return ", ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    return value
