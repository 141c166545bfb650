"""The names and labels under which applications send feedback."""

from casemill.lib.files.tables import column_name
from casemill.lib.files.values import truth
from casemill.lib.text.labels import is_sentence

_RATINGS = ("feedback", "user_feedback", "user_rating", "thumb", "thumbs", "thumbs_up_down", "vote")
_TYPES = dict.fromkeys(_RATINGS, "rating") | {"judge_score": "judge"}
_LABELS = {
    **dict.fromkeys(("thumbs_up", "up", "👍", "like", "good", "positive", "helpful", "pass", "correct"), 1.0),
    **dict.fromkeys(
        ("thumbs_down", "down", "👎", "dislike", "bad", "negative", "unhelpful", "fail", "incorrect"), 0.0
    ),
}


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
