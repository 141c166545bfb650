"""A file's row as a native record: by `--map` or by the usual column names."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal

from casemill.lib.bodies.shapes import as_dict
from casemill.lib.errors import BadInput
from casemill.lib.files.json_text import decoded
from casemill.lib.files.tables import column_name
from casemill.lib.files.values import is_blank
from casemill_contracts.feedback import NativeFeedback
from casemill_contracts.native import NativeRequest

_USUAL = {
    "request_id": "id custom_id trace_id uuid",
    "app": "application service_name",
    "timestamp": "time created_at created start_time started_at datetime date ts",
    "session_id": "session conversation_id thread_id",
    "user_id": "customer_id",
    "tenant": "tenant_id",
    "model": "model_name model_id",
    "messages": "conversation conversations",
    "system": "system_prompt",
    "prompt": "input question query user_message instruction text request body",
    "response": "output answer completion reply assistant_message",
    "tools": "functions",
    "input_tokens": "prompt_tokens context_tokens contexttokens",
    "output_tokens": "completion_tokens generated_tokens generatedtokens",
    "latency_ms": "duration_ms latency_(ms) duration_(ms)",
    "first_token_ms": "ttft_ms time_to_first_token_ms",
    "finish_reason": "stop_reason",
    "error": "error_type error_message",
    "type": "feedback_type",
    "value": "score",
}
FIELDS = tuple(
    dict.fromkeys((*NativeRequest.model_fields, "system", "prompt", "response", *NativeFeedback.model_fields))
)
_FAMILIES = ("feedback", "attributes")
_NAMES = {field: (field, *_USUAL.get(field, "").split()) for field in (*FIELDS, "usage")}
_CONTENT = {"messages", "prompt", "response", "model", "input_tokens", "output_tokens", "latency_ms", "error"}


def kind_of(fields: Mapping[str, Any]) -> Literal["request", "feedback", "otlp"]:
    if "resourceSpans" in fields or "resourceLogs" in fields:
        return "otlp"
    return "feedback" if fields.keys() & {"type", "value"} and not _CONTENT & fields.keys() else "request"


def parse_map(pairs: Iterable[str]) -> dict[str, str]:
    """From `FIELD=COLUMN` pairs. `FIELD=` says that no column is that field, whatever its name."""
    mapping = {}
    for pair in pairs:
        field, equals, column = (part.strip() for part in pair.partition("="))
        family, _, member = field.partition(".")
        if not equals or not (field in FIELDS or (family in _FAMILIES and member)):
            raise BadInput(
                f"--map {pair} must be FIELD=COLUMN, where FIELD is feedback.TYPE, attributes.NAME "
                f"or one of: {', '.join(FIELDS)}."
            )
        mapping[field] = column
    return mapping


class Columns:
    """Turns the rows of a file into records, and remembers which of its columns were of use."""

    def __init__(self, mapping: Mapping[str, str]) -> None:
        self._mapping = mapping
        self._plan = lru_cache(maxsize=64)(self._paths)
        self.found = {field for field, column in mapping.items() if not column}
        """The mapped fields whose column some row had."""
        self.unused: dict[str, None] = {}

    def record(self, row: dict[str, Any]) -> dict[str, Any]:
        if kind_of(row) == "otlp":
            return row
        record: dict[str, Any] = {}
        for field, (column, *path) in self._plan(tuple(row)).items():
            value = row[column]
            for step in path:
                value = _member(value, step)
            if value is not None or not path:
                self.found.add(field)
            family, _, member = field.partition(".")
            if member:
                record[family] = as_dict(record.get(family)) | {member: value}
            elif field == "feedback" and not (is_blank(value) or isinstance(decoded(value), dict)):
                self.unused[column] = None  # a comment, or a number on a scale that we do not know
            elif value is not None and value != "":
                record[field] = value
        return record

    def _paths(self, columns: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        """For each field, its column and the keys that lead to the value inside it."""
        spelled = {column_name(column): column for column in columns}
        mapped: dict[str, tuple[str, ...]] = {}
        for field, column in self._mapping.items():
            head, *rest = [column] if column_name(column) in spelled else column.split(".")
            if column and column_name(head) in spelled:
                mapped[field] = (spelled[column_name(head)], *rest)
        taken = {path[0] for path in mapped.values() if len(path) == 1}
        paths: dict[str, tuple[str, ...]] = {}
        for field, names in _NAMES.items():
            free = (spelled[name] for name in names if name in spelled and spelled[name] not in taken)
            if field not in self._mapping and (usual := next(free, None)):
                paths[field] = (usual,)
        paths |= {name: (c,) for name, c in spelled.items() if name.startswith(("feedback.", "attributes."))}
        paths |= mapped
        if _CONTENT & paths.keys():
            paths = {
                f: path for f, path in paths.items() if f not in ("type", "value", "source", "confidence")
            }
        used = {path[0] for path in paths.values()}
        self.unused |= dict.fromkeys(column for column in columns[:100] if column not in used)
        return paths


def _member(value: Any, step: str) -> Any:
    value = decoded(value)
    if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
        return value[int(step)]
    return value.get(step) if isinstance(value, dict) else None
