"""Feedback in words, since "rating 1" reads like one star."""

from casemill_contracts.scores import FRICTION, SCORES, THRESHOLD


def feedback_words(feedback_type: str, value: float) -> str:
    figure = f"{round(value, 2):g} of 1"
    if feedback_type in SCORES:
        words = f"{feedback_type} {'good' if value >= THRESHOLD else 'bad'}"
    elif feedback_type in FRICTION:
        words = feedback_type if value >= THRESHOLD else f"no {feedback_type}"
    else:
        return f"{feedback_type} {figure}"
    return words if value in (0, 1) else f"{words} ({figure})"
