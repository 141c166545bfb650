"""Errors in the console's words. The API's messages name commands, flags and fields, which a page has not."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from casemill.lib.errors import CasemillError
from casemill.platform.settings.settings import Settings

_SETTINGS = "|".join(
    rf"{section}\.{name}\b"
    for section, field in Settings.model_fields.items()
    for name in getattr(field.annotation, "model_fields", ())
)
FOR_PROGRAMMERS = re.compile(rf"(?<![\w-])--[a-z]|`casemill |\b(GET|POST|PUT|DELETE) /v1/|\b({_SETTINGS})")
"""A flag, a command, a route or a setting's path."""

_SENTENCE_END = re.compile(r"(?<=[.?!])\s+(?=[A-Z`])")
_CLAUSE_START = re.compile(r"; |, (?:or|and|which|as in|then|see) ")
_RULES = {
    "missing": "must be filled in",
    "string_too_short": "must be filled in",
    "too_short": "must be filled in",
    "string_too_long": "can have at most {max_length:,} characters",
    "too_long": "can have at most {max_length:,} entries",
    "string_pattern_mismatch": "is empty, too long, or has a character that is not allowed",
    "greater_than_equal": "must be at least {ge}",
    "greater_than": "must be more than {gt}",
    "less_than_equal": "must be at most {le}",
    "less_than": "must be less than {lt}",
    "literal_error": "must be {expected}",
    "enum": "must be {expected}",
    "extra_forbidden": "is not a field of this page",
}
_KINDS = {
    "int": "must be a whole number",
    "float": "must be a number",
    "date": "must be a date and time",
    "time_delta": "must be a length of time, such as 12h or 3d",
}


class Problem(NamedTuple):
    text: str
    field: str = ""
    """The form's field that it is about. `text` then goes on from the field's label."""

    def worded(self, label: str | None = None) -> str:
        name = label or self.field.replace("_", " ").capitalize()
        return f"“{name}” {self.text}." if self.field else self.text


def problems_in(error: CasemillError | RequestValidationError) -> list[Problem]:
    if isinstance(error, CasemillError):
        return [Problem(error.console or plain(str(error)) or "That cannot be done here.")]
    # A path begins with "body" or "query", and only its next part is a field of the form.
    found = [_problem(each, next(iter(each["loc"][1:]), "")) for each in error.errors()]
    return list({problem.field or problem.text: problem for problem in reversed(found)}.values())[::-1][:3]


@contextmanager
def refusing() -> Iterator[None]:
    """For a route that builds a model from its form's fields: a bad one is then refused like any other."""
    try:
        yield
    except ValidationError as error:
        raise RequestValidationError(
            [{**each, "loc": ("body", *each["loc"])} for each in error.errors()]
        ) from None


def plain(message: str) -> str:
    """Without the clauses that tell a programmer what to type."""
    return " ".join(filter(None, map(_plain_sentence, _SENTENCE_END.split(message))))


def _plain_sentence(sentence: str) -> str:
    if not (found := FOR_PROGRAMMERS.search(sentence)):
        return sentence
    starts = [each.start() for each in _CLAUSE_START.finditer(sentence, 0, found.start())]
    return sentence[: starts[-1]] + "." * sentence.endswith(".") if starts else ""


def _problem(error: Mapping[str, Any], field: object) -> Problem:
    kind = error["type"]
    if kind in ("value_error", "assertion_error"):
        text = plain(error["msg"].partition(", ")[2]).rstrip(".") or "this cannot be used"
        if not field:
            return Problem(f"{text[0].upper()}{text[1:]}.")
        return Problem(f"was refused: {text}", str(field)[:40])
    rule = _RULES.get(kind) or next((text for start, text in _KINDS.items() if kind.startswith(start)), None)
    text = (rule or "cannot be read").format(**error.get("ctx", {})).replace("'", "")
    return Problem(text, str(field)[:40]) if field else Problem(f"The form {text}.")
