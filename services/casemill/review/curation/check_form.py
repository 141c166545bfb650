"""A case's checks and stubs as the rows of a form, and back."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from casemill.lib.errors import BadInput, explain
from casemill.review.curation.tables.cases import CaseRow
from casemill_contracts.api.cases import CaseChecks
from casemill_contracts.checks import Check
from casemill_contracts.patterns import compiled
from casemill_contracts.stubs import Stub

Fields = dict[str, str]
T = TypeVar("T")

KINDS = {
    "tool_call": "call a tool",
    "tool_order": "call tools in this order",
    "tool_count": "call a tool so many times",
    "phrase": "say these words",
    "regex": "say something that matches a pattern",
    "rubric": "do what a person or a judge decides",
    "refusal": "refuse",
    "schema": "answer in JSON that meets a schema",
    "citations": "cite its passages",
}
"""Those that the form can write. Any other can be kept, turned round or removed."""

_CHECK = TypeAdapter[Check](Check)
ROW_FIELD = r"(check|stub)-([0-9]{1,4})-(\w+)"
_ARGUMENT = re.compile(r"\s*([^\s:=：{\"][^:=：]*?)\s*[:=：]\s*(.*?)\s*")
_PLAIN_KEY = re.compile(r"\w[\w.-]*")
_BETWEEN_NAMES = re.compile(r"(?:[\s,，;>→]|->|\bthen\b)+")


def check_fields(check: Check, required: bool) -> Fields:
    given = check.model_dump()
    fields = {
        "side": "required" if required else "forbidden",
        "type": check.type,
        "name": given.get("name"),
        "arguments": arguments_text(given.get("arguments", {})),
        "names": "\n".join(given.get("names", ())),
        "text": given.get("text"),
        "pattern": given.get("pattern"),
        "json_schema": _pretty(given["json_schema"]) if "json_schema" in given else None,
        "min": given.get("min") or None,
        "max": given.get("max"),
    }
    return {name: str(value) for name, value in fields.items() if value not in (None, "")}


def stub_fields(stub: Stub) -> Fields:
    result = _pretty(stub.result) if isinstance(stub.result, dict) else stub.result
    fields = {
        "name": stub.name,
        "arguments": arguments_text(stub.arguments),
        "gives": "error" if stub.error else "result",
        "text": stub.error or result or "",
        "first": "on" * stub.first,
        "read": "on" * stub.read,
    }
    return {name: value for name, value in fields.items() if value}


def checks_of(case: CaseRow) -> list[tuple[Check, bool]]:
    return [(each, True) for each in case.expectation.required] + [
        (each, False) for each in case.expectation.forbidden
    ]


def unchanged(case: CaseRow) -> CaseChecks:
    return CaseChecks(
        **dict(case.expectation),
        case_version=case.case_version,
        stubs=case.stubs,
        shared_stubs=case.shared_stubs,
    )


def edited(case: CaseRow, sent: Mapping[str, Any], outcomes: Sequence[str]) -> CaseChecks:
    """What the form says. `case` is the version that it was opened on. Raises BadInput."""
    sides: dict[str, list[Check]] = {"required": [], "forbidden": []}
    before = checks_of(case)
    for number, fields in rows(sent, "check"):
        check, required = before[number] if number < len(before) else (None, True)
        if check is None or (check.type in KINDS and not _same(fields, check_fields(check, required))):
            check = _read(f"Check {number + 1}", _check, fields) if fields.get("type") else None
        if check:
            sides["forbidden" if fields.get("side") == "forbidden" else "required"].append(check)
    if any(check in sides["forbidden"] for check in sides["required"]):
        raise BadInput("The same check is both required and forbidden. Remove one of them.")
    stubs = []
    for number, fields in rows(sent, "stub"):
        if number < len(case.stubs) and _same(fields, stub_fields(case.stubs[number])):
            stubs.append(case.stubs[number])
        elif fields.keys() & {"name", "arguments", "text"}:
            stubs.append(read_stub(f"Stub {number + 1}", fields))
    shared = [each for number, each in enumerate(case.shared_stubs) if f"shared-{number}-remove" not in sent]
    changes = sides | {"outcomes": outcomes, "stubs": stubs, "shared_stubs": shared}
    return _read("The form", CaseChecks.model_validate, dict(unchanged(case)) | changes)


def rows(sent: Mapping[str, Any], kind: str) -> Iterator[tuple[int, Fields]]:
    """Each row that stays, with its fields that are not blank. They are named as `check-0-type`."""
    found = defaultdict[int, Fields](dict)
    for name, value in sent.items():
        if (place := re.fullmatch(ROW_FIELD, name)) and place[1] == kind and str(value).strip():
            found[int(place[2])][place[3]] = _lines(str(value))
    return ((number, fields) for number, fields in sorted(found.items()) if "remove" not in fields)


def read_stub(title: str, fields: Fields) -> Stub:
    return _read(title, _stub, fields)


def _same(sent: Fields, shown: Fields) -> bool:
    """A row that nobody touched keeps its value exactly, whatever the browser did to its white space."""
    return sent == {name: _lines(value) for name, value in shown.items() if value.strip()}


def _lines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).strip()


def _read(title: str, parse: Callable[[Any], T], fields: Mapping[str, Any]) -> T:
    try:
        return parse(fields)
    except ValidationError as error:
        problems = [
            each | {"loc": each["loc"][-1:] * (each["type"] != "value_error")} for each in error.errors()
        ]
        raise BadInput(f"{title}: {explain(problems)}.") from None
    except ValueError as error:
        raise BadInput(f"{title}: {error}.") from None


def _needed(fields: Fields, name: str, what: str) -> str:
    if name not in fields:
        raise ValueError(f"fill in {what}")
    return fields[name]


def _tool(fields: Fields) -> dict[str, Any]:
    name = _needed(fields, "name", "the tool's name")
    return {"name": name, "arguments": _arguments(fields.get("arguments", ""))}


def _check(fields: Fields) -> Check:
    own: dict[str, Any] = {}
    match kind := fields["type"]:
        case "tool_call":
            own = _tool(fields)
        case "tool_count":
            own = _tool(fields) | {name: fields[name] for name in ("min", "max") if name in fields}
            if own.get("min", "0") == "0" and "max" not in own:
                raise ValueError("fill in At least, At most, or both")
        case "tool_order":
            own["names"] = list(filter(None, _BETWEEN_NAMES.split(fields.get("names", ""))))
            if len(own["names"]) < 2:
                raise ValueError("name at least two tools, one on each line")
        case "phrase" | "rubric":
            own["text"] = _needed(fields, "text", "the words")
        case "regex":
            own["pattern"] = _needed(fields, "pattern", "the pattern")
            compiled(own["pattern"])
        case "schema":
            own["json_schema"] = _mapping(_needed(fields, "json_schema", "the schema"), "the schema")
        case _ if kind not in KINDS:
            raise ValueError("choose one of the kinds")
    return _CHECK.validate_python(own | {"type": kind})


def _stub(fields: Fields) -> Stub:
    given: dict[str, Any] = _tool(fields) | {"first": "first" in fields, "read": "read" in fields}
    if fields.get("gives") == "error":
        return Stub(**given, error=_needed(fields, "text", "the error's message"))
    text = _needed(fields, "text", 'what the tool returns, or "" for nothing')
    # A slip in a copied result would otherwise reach the model as broken JSON.
    return Stub(
        **given, result=_mapping(text, "the result") if text[0] == "{" else "" if text == '""' else text
    )


def _mapping(text: str, what: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{what} is not valid JSON; look at quotes and commas near line {error.lineno}"
        ) from None
    except RecursionError:
        raise ValueError(f"{what} is nested too deeply") from None
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be a JSON object, in curly brackets")
    return value


def _arguments(text: str) -> dict[str, Any]:
    if text.startswith("{"):
        return _mapping(text, "the list of arguments")
    found: dict[str, Any] = {}
    for line in filter(str.strip, text.split("\n")):
        if not (pair := _ARGUMENT.fullmatch(line)) or not pair[2] or pair[1] in found:
            raise ValueError("write each argument once, on a line of its own, as order: 1042")
        found[pair[1]] = _value(pair[2])
    return found


def _value(text: str) -> Any:
    """JSON if it is written as JSON writes it, so that 1e5 and 1.10 stay the ids that they may be."""
    try:
        value = json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
    return text if isinstance(value, float) and json.dumps(value) != text else value


def arguments_text(arguments: Mapping[str, Any]) -> str:
    if not all(map(_PLAIN_KEY.fullmatch, arguments)):
        return _pretty(arguments)

    def written(value: Any) -> str:
        is_plain = isinstance(value, str) and value.isprintable() and value and _value(value.strip()) == value
        return value if is_plain else json.dumps(value, ensure_ascii=False)

    return "\n".join(f"{key}: {written(value)}" for key, value in arguments.items())


def _pretty(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)
