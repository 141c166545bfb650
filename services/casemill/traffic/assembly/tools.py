"""Whether a tool was called with bad arguments."""

from collections.abc import Iterable, Mapping
from typing import Any

from casemill.lib.files.json_text import parse_json
from casemill.lib.text.placeholders import PLACEHOLDER
from casemill_contracts.chat import ToolCall

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


def schemas_in(tools: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    functions = (tool.get("function") for tool in tools)
    return {str(each.get("name")): each.get("parameters") for each in functions if isinstance(each, dict)}


def is_well_formed(call: ToolCall, schema: Any) -> bool:
    try:
        arguments = parse_json(call.function.arguments)
    except ValueError:
        return False
    return isinstance(arguments, dict) and _fits(arguments, schema)


def _fits(value: Any, schema: Any) -> bool:
    """Checks types, required and unknown keys, and enums.

    A full validator would follow a sender's references and run its patterns, on all traffic, and would
    fault every value that redaction has replaced.
    """
    if not isinstance(schema, dict) or (isinstance(value, str) and PLACEHOLDER.search(value)):
        return True
    if not _has_type(value, schema.get("type")):
        return False
    if isinstance(options := schema.get("enum"), list) and value not in options:
        return False
    if isinstance(value, list):
        return all(_fits(item, schema.get("items")) for item in value)
    if isinstance(value, dict):
        required, known = schema.get("required"), schema.get("properties")
        known = known if isinstance(known, dict) else {}
        if isinstance(required, list) and any(str(name) not in value for name in required):
            return False
        if schema.get("additionalProperties") is False and value.keys() - known.keys():
            return False
        return all(_fits(item, known.get(name)) for name, item in value.items())
    return True


def _has_type(value: Any, declared: Any) -> bool:
    names = [str(name) for name in (declared if isinstance(declared, list) else [declared])]
    kind = int if isinstance(value, float) and value.is_integer() else type(value)
    return any(name not in _TYPES or kind in _TYPES[name] for name in names)
