"""Feedback records, and the feedback inside a request's record, from a program or from a spreadsheet."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from casemill.lib.bodies.shapes import Unreadable, as_dict
from casemill.lib.files import values
from casemill.traffic.ingest.native import Defaults, tidied
from casemill.traffic.ingest.scores import feedback_type, score_of_label
from casemill_contracts.feedback import Feedback, NativeFeedback
from casemill_contracts.native import NativeRequest
from casemill_contracts.raw import Fragment


def read_feedback(fields: Mapping[str, Any], defaults: Defaults) -> Feedback:
    try:
        record = NativeFeedback.model_validate(tidied(fields, NativeFeedback.model_fields, defaults, _typed))
    except ValidationError as error:
        raise Unreadable.of(error) from None
    return Feedback(
        **record.model_dump(include={"value", "source", "confidence", "timestamp"}),
        target=record.request_id,
        app=record.app or defaults.app,
        type=feedback_type(record.type),
    )


def carried_feedback(fields: Mapping[str, Any], request: Fragment) -> list[Feedback]:
    try:
        given = NativeRequest.model_validate(tidied(fields, ["feedback"], Defaults(), _typed)).feedback
    except ValidationError as error:
        raise Unreadable.of(error) from None
    about = {"target": request.request_id, "app": request.app, "timestamp": request.started_at}
    return [
        Feedback.model_validate(about | {"type": feedback_type(name), "value": value})
        for name, value in given.items()
    ]


def _typed(name: str, value: Any) -> Any:
    match name:
        case "confidence":
            return values.number(value)
        case "value":
            return _score(value)
        case "feedback":
            return {kind: _score(each) for kind, each in as_dict(value).items() if not values.is_blank(each)}
    return value


def _score(value: Any) -> float:
    spelled = score_of_label(value)
    return values.number(value) if spelled is None else spelled
