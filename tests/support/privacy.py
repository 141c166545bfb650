"""A redactor for tests, and the model-labelled cases in `privacy_cases/`."""

import re
from pathlib import Path
from unittest import mock

from casemill.lib.key import Key
from casemill.platform.settings.privacy import PrivacySettings
from casemill.platform.settings.settings import Settings
from casemill.privacy.finder import Finder
from casemill.privacy.redactor import Redactor


def redactor(secret="k" * 32, models_dir=None, **settings):
    return Redactor(Key.parse(secret), PrivacySettings(**settings).rules, models_dir or Settings().models_dir)


def marked_cases(name):
    """One case a line, in which «this» must vanish, ‹this› must stay, and ⏎ is a line break.

    The `held_out` cases only measure: fixing a recognizer for one of them moves it to `known`.
    """
    lines = (Path(__file__).parent / "privacy_cases" / f"{name}.txt").read_text("utf-8").splitlines()
    return [
        {
            "text": re.sub("[«»‹›]", "", case),
            "must_vanish": re.findall("«([^»]*)»", case),
            "must_stay": re.findall("‹([^›]*)›", case),
        }
        for case in (line.replace("⏎", "\n") for line in lines)
    ]


def faults(case, spans):
    """The strings of a case that were left, wholly or partly, and those that were lost."""
    text, removed = case["text"], {i for span in spans for i in range(span.start, span.end)}

    def places(value):
        start = text.index(value)
        return {i for i in range(start, start + len(value)) if not text[i].isspace()}

    left = [value for value in case["must_vanish"] if not places(value) <= removed]
    return left, [value for value in case["must_stay"] if places(value) & removed]


def failing_on(start, fault):
    """While this is open, redaction fails on texts with that start, and quotes them in its error."""
    find = Finder.find

    def fail_or_find(finder, text, *more, **named):
        if text.startswith(start):
            raise fault(text)
        return find(finder, text, *more, **named)

    return mock.patch.object(Finder, "find", fail_or_find)
