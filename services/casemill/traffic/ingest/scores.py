"""The names, labels and scales under which applications send feedback."""

from collections.abc import Mapping
from contextlib import suppress

from casemill.lib.bodies.shapes import Unreadable
from casemill.lib.files.tables import column_name
from casemill.lib.files.values import number, truth
from casemill.lib.text.labels import is_label, is_sentence
from casemill_contracts.feedback import SHARE, Scale

_THUMBS = ("thumb", "thumbs", "thumbs_up_down", "vote")
_RATINGS = ("feedback", "user_feedback", "user_rating", *_THUMBS)
_STARS = ("stars", "star_rating")
_TYPES = dict.fromkeys(_RATINGS, "rating") | {"judge_score": "judge"}
_LABELS = {
    **dict.fromkeys(("thumbs_up", "up", "👍", "like", "good", "positive", "helpful", "pass", "correct"), 1.0),
    **dict.fromkeys(
        ("thumbs_down", "down", "👎", "dislike", "bad", "negative", "unhelpful", "fail", "incorrect"), 0.0
    ),
}
_MAX_CATEGORY_WORDS = 3
_DECLARE = (
    'declare its scale in the setting ingest.feedback_scales, or in a field or column "scale", such as "1-5"'
)


def feedback_type(name: str) -> str:
    """A user's verdict is a `rating` by whatever name it came, so that sampling and drift see it as one."""
    if is_sentence(name):
        return name  # with its spaces, by which redaction knows it
    name = column_name(name)
    return _TYPES.get(name, name)


def score_of_label(label: object) -> float | None:
    if (spelled := truth(label)) is not None:
        return float(spelled)
    return _LABELS.get(column_name(label)) if isinstance(label, str) and len(label) < 20 else None


def score_of(value: object) -> float | bool:
    """A number as it was sent, or the verdict that a word stands for, which is on no scale."""
    if isinstance(value, bool):
        return value
    try:
        return number(value)
    except ValueError:
        if (spelled := score_of_label(value)) is None:
            raise ValueError("is not a number or a known word; send a label as the category") from None
        return bool(spelled)


def category_and_comment(category: str | None, comment: str | None) -> dict[str, str | None]:
    """A category is a fact that anyone may see, so one that could be something a person said is text."""
    category, comment = (category or "").strip(), (comment or "").strip()
    words = category.split()
    if len(words) > _MAX_CATEGORY_WORDS or not is_label("_".join(words)):
        category, comment = "", f"{category}\n{comment}".strip()
    return {"category": category or None, "comment": comment or None}


class Scales:
    """Puts the values of one body on our scale, from 0 to 1.

    Call `notice` with all of them first: a 1 is good by itself, but beside a 4 it is one star.
    """

    def __init__(self, declared: Mapping[str, Scale] | None = None) -> None:
        self._declared = {column_name(name): scale for name, scale in (declared or {}).items()}
        self._undeclared: set[str] = set()

    def notice(self, name: str, value: object) -> None:
        with suppress(ValueError):
            if not self._scale(name) and not _is_share(number(value)):
                self._undeclared.add(column_name(name))

    def type_of(self, name: str) -> str:
        return "rating" if column_name(name) in _STARS and self._scale(name) else feedback_type(name)

    def share(self, name: str, value: float | bool, scale: Scale | None = None) -> float:
        if isinstance(value, bool):
            return float(value)
        if not (scale := scale or self._scale(name)):
            if not _is_share(value):
                raise _refusal(f"its value is not from 0 to 1; {_DECLARE}")
            if value == 1 and column_name(name) in self._undeclared:
                raise _refusal(
                    f"its value of 1 may be the worst, as others of its type are above 1; {_DECLARE}"
                )
        low, high = scale or SHARE
        if value == -1 and (low, high) == SHARE:
            return 0.0
        if not 0 <= (share := (value - low) / (high - low)) <= 1:
            raise _refusal("its value is outside its scale")
        return abs(share)  # a falling scale begins at -0.0

    def _scale(self, name: str) -> Scale | None:
        """The scale of `rating` holds for its other names, but a thumb up is never one star."""
        own = column_name(name)
        return self._declared.get(own) or (
            None if own in _THUMBS else self._declared.get(feedback_type(name))
        )


def _is_share(value: float) -> bool:
    return 0 <= value <= 1 or value == -1


def _refusal(reason: str) -> Unreadable:
    return Unreadable(reason, "invalid_feedback")
