"""The text in a row of another tool's export, for commands that take rows singly and join no traces."""

from collections.abc import Mapping
from typing import Any

from casemill.lib.bodies.dotted import nested, spread_over
from casemill.lib.bodies.shapes import as_dict, as_list, first, structured, unquoted
from casemill.lib.files.span_columns import span_fields
from casemill.lib.files.tables import column_name

_ASKED = ("input.value", "gen_ai.input.messages", "gen_ai.prompt")


def input_of(row: Mapping[str, Any]) -> Any:
    """What a batch's line, a run, a trace or a span was given."""
    if given := side_of(row, "body", "params", "inputs", "input"):
        return given
    span = span_fields(row)
    spread = {name.removeprefix("attributes."): value for name, value in span["columns"].items()}
    attributes = as_dict(span.get("attributes")) | spread
    if given := first(attributes, *_ASKED) or as_dict(attributes.get("input")).get("value"):
        return given
    listed = map(as_dict, as_list(attributes.get("llm.input_messages")))
    messages = [{name.removeprefix("message."): value for name, value in each.items()} for each in listed]
    return messages or attributes.get("gen_ai.prompt.0.content") or span.get("input")


def side_of(row: Mapping[str, Any], *names: str) -> Any:
    """From a column of one of these names, or from those that a data frame spread it over."""
    # Langfuse's CSV has the JSON of each value.
    value = unquoted(first({column_name(name): cell for name, cell in row.items()}, *names))
    if value is None or value == "null":
        return nested(row, spread_over(tuple(row), names, is_body=False)) or None
    return structured(value)
