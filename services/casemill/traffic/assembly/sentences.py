"""Keeps what people said out of a request's facts, which viewers read and which outlive its text."""

import re
from collections.abc import Mapping, Set
from functools import lru_cache
from typing import Any

from casemill.lib.files.tables import column_name
from casemill.lib.key import PSEUDONYM, Key
from casemill.lib.text.labels import is_label, is_sentence
from casemill.lib.text.placeholders import PLACEHOLDER
from casemill.platform.settings.settings import Settings
from casemill.platform.stage import Context
from casemill.traffic.assembly.request import Assembled
from casemill.traffic.redaction.public import flags_on
from casemill_contracts.conditions import parse_condition

_MAX_NAMED_CHARS = 200
_NAMES = ("model", "prompt_version", "finish_reason")
_LISTS_OF_NAMES = ("tools", "failed_tools", "malformed_tools", "agents", "other_models")
_NAMES_OF_STEPS = ("name", "agent", "model", "finish_reason")
_PERSON = re.compile(r"\b(?:(?:end)?user|customer|patient|person|author)(?: id)?$")
_PRIVATE = re.compile(
    r"\b(?:prompt|completion|content|message|msg|input|output|question|answer|query|response|reply|text|body"
    r"|comment|utterance|transcript|argument|(?:user|first|last|full|sur|nick)?name|e?mail|phone|mobile|address"
    r"|ip|birthday|birthdate|dob|ssn|password|passwd|secret|cookie|authorization|api ?key)s?\b"
    rf"|{_PERSON.pattern}|\b(?:access|auth|session) token$"
)
_ABOUT_IT = re.compile(
    r"\b(?:version|variant|type|kind|format|mode|tokens|count|length|size|ms|seconds|time|code|status|score"
    r"|language|lang|category|class|intent|topic|source|channel|domain|model|(?:prompt|template) id)$"
    r"|\b(?:model|service|app|application|tool|agent|prompt|template|experiment|variant|feature|plan|product"
    r"|project|team|queue|environment|deployment|region|host|index|route|workflow|operation|provider) name$"
)
"""The ends of names that describe a text or name a thing, such as `prompt_version` and `service.name`."""


def named_attributes(settings: Settings) -> frozenset[str]:
    """The attributes that the settings ask for, and so vouch for."""
    conditions = (parse_condition(text) for stratum in settings.sampling.strata.values() for text in stratum)
    of_strata = (each.key for each in conditions if each.field == "attributes")
    return frozenset((*settings.ingest.attributes, *settings.drift.attributes, *of_strata))


def facts_among(attributes: Mapping[str, str], named: Set[str]) -> dict[str, str]:
    return {name: value for name, value in attributes.items() if _is_fact(name, value, named)}


def unflagged(context: Context, attributes: Mapping[str, str]) -> dict[str, str]:
    """Nobody is shown an attribute while a flag on its words waits."""
    if not flags_on(context, (*attributes, *attributes.values())):
        return dict(attributes)
    return {name: value for name, value in attributes.items() if not flags_on(context, (name, value))}


def is_shown_fact(context: Context, name: str, value: str) -> bool:
    """For a value that names a slice. Format 1 kept attributes that hold text."""
    return bool(facts_among(unflagged(context, {name: value}), named_attributes(context.settings)))


def _is_fact(name: str, value: str, named: Set[str]) -> bool:
    # Ingest adds `request_model` itself, and a model's name can be longer than a label.
    if name in named or (name == "request_model" and not is_sentence(value)):
        return len(value) <= _MAX_NAMED_CHARS
    if _is_a_persons_id(name):
        return bool(PSEUDONYM.fullmatch(value) or PLACEHOLDER.fullmatch(value))
    return is_label(value) and is_label(name) and not _holds_text_or_a_person(name)


def _words(name: str) -> str:
    return " ".join(re.findall("[a-z]+", column_name(name)))


@lru_cache(maxsize=1024)
def _is_a_persons_id(name: str) -> bool:
    return is_label(name) and bool(_PERSON.search(_words(name)))


@lru_cache(maxsize=1024)
def _holds_text_or_a_person(name: str) -> bool:
    """One word can be a whole prompt, answer or name, so the value's shape does not tell."""
    words = _words(name)
    return bool(_PRIVATE.search(words)) and not _ABOUT_IT.search(words)


def without_sentences(assembled: Assembled, named: Set[str], key: Key) -> Assembled:
    """Other attributes join the request's text. A sentence in the place of a name becomes a keyed hash."""
    request, changes = assembled.request, dict[str, Any]()
    for field in _NAMES:
        if is_sentence(name := getattr(request, field)):
            changes[field] = key.pseudonym(name)
    for field in _LISTS_OF_NAMES:
        if any(map(is_sentence, names := getattr(request, field))):
            changes[field] = tuple(key.pseudonym(name) if is_sentence(name) else name for name in names)
    for index, step in enumerate(assembled.steps):
        names = {field: getattr(step, field) for field in _NAMES_OF_STEPS}
        if hashed := {field: key.pseudonym(name) for field, name in names.items() if is_sentence(name)}:
            assembled.steps[index] = step.model_copy(update=hashed)
    facts = facts_among(request.attributes, named)
    if said := {name: value for name, value in request.attributes.items() if name not in facts}:
        # A filter tries a value's hash too, so one person's requests can still be found and compared.
        ids = {name: key.hidden(value) for name, value in said.items() if value and _is_a_persons_id(name)}
        changes["attributes"] = facts | ids
        conversation = assembled.text.conversation.model_copy(update={"attributes": said})
        assembled = assembled._replace(text=assembled.text.model_copy(update={"conversation": conversation}))
    return assembled.with_facts(**changes) if changes else assembled
