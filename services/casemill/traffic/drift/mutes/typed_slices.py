"""Reads slices as people type them, or paste them from a headline."""

import re
from collections.abc import Iterable
from contextlib import suppress

from casemill.lib.errors import BadInput
from casemill.lib.text.labels import is_sentence
from casemill.platform.stage import Context
from casemill.traffic.assembly.public import as_stored, conditions_sql, organisations
from casemill_contracts.conditions import Condition, of_slice, parse_condition, split_conditions
from casemill_contracts.dimensions import DIMENSIONS, TOPIC


def slices_meant(context: Context, typed: Iterable[str]) -> dict[str, bool]:
    """Each as alerts name it, and whether any request has been in it."""
    return dict(found for text in typed for found in _read(context, text))


def _read(context: Context, typed: str) -> list[tuple[str, bool]]:
    dimension, value = _parts(context, typed)
    # A name may hold a comma, a quote or an asterisk, so one that requests have is taken as it stands.
    if (literal := _as_alerts_name_it(context, dimension, value))[1]:
        return [literal]
    if "*" in value:
        raise BadInput("A mute has no wildcards. Name one value, or mute a signal everywhere.")
    conditions = []
    with suppress(ValueError):
        conditions = list(map(parse_condition, split_conditions([f"{dimension}={value}"])))
    if any(test != "=" for _, _, test, _ in conditions):
        raise _not_a_slice(context)
    written = (f"{field}{'.' * bool(key)}{key or ''}={name}" for field, key, _, name in conditions)
    return [_as_alerts_name_it(context, *_parts(context, each)) for each in written] or [literal]


def _dimensions(context: Context) -> list[str]:
    return [*DIMENSIONS, TOPIC, *(f"attributes.{key}" for key in context.settings.drift.attributes)]


def _parts(context: Context, typed: str) -> tuple[str, str]:
    for dimension in _dimensions(context):
        # An attribute's key keeps its case, and may itself hold a colon.
        form = r"\s*{}\s*=(.*)" if "." in dimension else r"(?i)\s*{}\s*[=:](.*)"
        if (found := re.fullmatch(form.format(re.escape(dimension)), typed, re.DOTALL)) and found[1].strip():
            return dimension, found[1].strip()
    raise _not_a_slice(context)


def _not_a_slice(context: Context) -> BadInput:
    known = ", ".join(_dimensions(context))
    return BadInput(f"Write a slice as DIMENSION=VALUE, with one of these dimensions: {known}.")


def _as_alerts_name_it(context: Context, dimension: str, value: str) -> tuple[str, bool]:
    """A slice, with a personal value hashed as it is in requests, and whether any request has been in it."""
    field, _, key = dimension.partition(".")
    stored = str(as_stored(context, Condition(field, key, "=", value)).value)
    parameters = {"key": key, "names": [stored, context.key.hidden(stored)]}
    column = "attributes[{key:String}]" if key else "topic_id" if field == TOPIC else field
    if field == "tool":
        column = "arrayFirst(each -> has({names:Array(String)}, each), tools)"
    condition = conditions_sql(context, [of_slice(f"{dimension}={stored}")], parameters)
    found = context.store.scalar(
        f"SELECT {column} FROM requests WHERE {condition} LIMIT 1 SETTINGS final = 0", **parameters
    )
    name = found or (context.key.hidden(stored) if is_sentence(stored) else stored)
    if field == "tenant":
        name = organisations(context).get(name, name)
    return f"{dimension}={name}", bool(found)
