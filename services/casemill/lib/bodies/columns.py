"""A file's row as a native record: by `--map` or by the usual column names.

A row of another tool's export becomes `{"export": NAME, "row": ROW}`, with the fields that `--map` names.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from casemill.lib.bodies.dotted import nested, spread_over
from casemill.lib.bodies.logged import folded
from casemill.lib.bodies.shapes import Unreadable, as_dict, as_text, structured
from casemill.lib.bodies.usage import COUNTS
from casemill.lib.errors import BadInput
from casemill.lib.files import span_columns
from casemill.lib.files.exports import Export, export_of, otlp_in, unknown_columns
from casemill.lib.files.look_ahead import LookAhead
from casemill.lib.files.span_columns import Place, value_at
from casemill.lib.files.tables import column_name, place_of, spellings
from casemill.lib.files.values import is_ambiguous, is_blank, is_error_cell, number, with_point
from casemill.lib.ids import content_hash
from casemill_contracts.feedback import TARGETS, NativeFeedback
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
    "cost_usd": "cost total_cost total_cost_usd cost_(usd) cost_($) usd_cost response_cost spend "
    "estimated_cost estimated_cost_usd total_estimated_cost",
    "latency_ms": "duration_ms latency_(ms) duration_(ms)",
    "first_token_ms": "ttft_ms time_to_first_token_ms",
    "finish_reason": "stop_reason",
    "error": "error_type error_message",
    "type": "feedback_type",
    "value": "score",
    "stars": "star_rating",
    "comment": "comments feedback_comment feedback_text user_comment",
    "category": "feedback_category",
}
FIELDS = tuple(NativeRequest.model_fields | NativeFeedback.model_fields)
NAMES = {field: (field, *_USUAL.get(field, "").split()) for field in FIELDS}
"""For each field, the columns that it is found in, in order of precedence."""

REUSED_CUSTOM_ID = (
    "its custom_id is another batch's too; import each batch's two files with an --app of their own"
)

_MAPPED = (*FIELDS, *(f"span.{field}" for field in span_columns.MAPPED))
_FAMILIES = {"feedback": "TYPE", "attributes": "NAME"}
_CONTENT = {"messages", "prompt", "response", "model", "input_tokens", "output_tokens", "latency_ms", "error"}
_SIGNALS = {"type", "value", "stars", "comment", "category"}
_OF_FEEDBACK = NativeFeedback.model_fields.keys() - NativeRequest.model_fields.keys()
_OTHER_TARGETS = set(TARGETS) - {"request_id", "session_id"}
_RATINGS = ("rating", "user_rating", "thumbs", "thumb", "vote")
_RATED = ("response_id", "message_id", "completion_id", "generation_id", "call_id")
"""Beside one of these, `id` is the feedback's own."""
_OF_A_CALL = {*_CONTENT, *COUNTS, "usage", "cost_usd", "system", "tools", "feedback"}
_STATUSES = ("status", "status_code", "http_status", "http_status_code")
_FAILED = re.compile(r"([45]\d\d)(?:\.0| [a-z ]+)?|error(?:ed)?|fail(?:ed|ure)?|timeout|timed[ _]out")
_SUCCEEDED = re.compile(r"2\d\d(?:\.0| ok)?|ok|success(?:ful)?|succeeded|completed?|done")
_READ_BY_MAP = {"messages", "prompt", "response", "type", "value"}
"""Whoever maps one of these has said how to read the row, whichever tool wrote it."""
_NUMBERS = {*COUNTS, "cost_usd", "latency_ms", "first_token_ms", "confidence", "stars"}
_FRACTIONS = _NUMBERS - set(COUNTS) | {"value"}
_OTHER_COUNT = re.compile(
    r"(?!.*(max|cost|price|budget))(.*_)?(cached?|reasoning|thoughts)_.*tokens?(_count)?"
)


def kind_of(fields: Mapping[str, Any]) -> Literal["request", "feedback", "otlp", "export"]:
    if "export" in fields and "row" in fields:
        return "export"
    if otlp_in(fields):
        return "otlp"
    return "feedback" if fields.keys() & _SIGNALS and not _CONTENT & fields.keys() else "request"


def ratings_among(columns: Iterable[str]) -> list[str]:
    """Those whose names say that they hold a verdict."""
    names = {*_RATINGS, *NAMES["stars"], "score", "feedback", "user_feedback"}
    return [column for column in columns if column_name(column) in names]


def parse_map(
    pairs: Iterable[str], fields: tuple[str, ...] = _MAPPED, families: Mapping[str, str] = _FAMILIES
) -> dict[str, str]:
    """From `FIELD=COLUMN` pairs. `FIELD=` says that no column is that field, whatever its name."""
    mapping = {}
    for pair in pairs:
        field, equals, column = (part.strip() for part in pair.partition("="))
        family, _, member = field.partition(".")
        if not equals or not (field in fields or (family in families and member)):
            raise BadInput(
                f"--map {pair} must be FIELD=COLUMN, where FIELD is {', '.join(map('.'.join, families.items()))} "
                f"or one of: {', '.join(fields)}."
            )
        mapping[field] = column
    return mapping


class _Plan(NamedTuple):
    """How to read the rows that have the same columns."""

    places: dict[str, Place]
    instruction: str | None = None
    """The column that comes before the prompt, in Alpaca's form."""
    counts: tuple[str, ...] = ()
    """The columns of token counts that a native record has no field for."""
    feedback_type: str | None = None
    """What the value's column is called, for a row that names no type."""
    is_feedback: bool = False
    status: str | None = None
    """The column that says whether the call failed."""

    @property
    def columns(self) -> set[str | None]:
        return {self.instruction, self.status, *self.counts, *(place[0] for place in self.places.values())}


class Columns:
    """Turns the rows of a file into records, and remembers which of its columns were of use."""

    def __init__(self, mapping: Mapping[str, str]) -> None:
        self._mapping = mapping
        self._of_spans = any(column and field.startswith("span.") for field, column in mapping.items())
        self._no_spans = mapping.get("span.parent_id") == ""
        self._by_map = any(mapping.get(field) for field in _READ_BY_MAP)
        self._plan = lru_cache(maxsize=64)(self._planned)
        self._spread = lru_cache(maxsize=64)(self._spread_fields)
        self.ahead = LookAhead()
        """Into the file that the rows are from."""
        self._batch_lines: dict[tuple[str, str], str] = {}
        self._reused: set[str] = set()
        self.found = {field for field, column in mapping.items() if not column}
        """The mapped fields whose column some row had."""
        self.unused: dict[str, None] = {}
        self.read_as: dict[tuple[str, Place], None] = {}
        """Each field, with a place that it was read from."""

    def record(self, row: dict[str, Any]) -> dict[str, Any]:
        if otlp_in(row):
            return row
        export = "spans" if self._of_spans else export_of(row)
        if export == "spans" and not self._no_spans:
            rows = span_columns.inner_spans(row) or [row]
            read = [self._read(each, self._plan(tuple(each), True)) for each in rows]
            # With these, dates can be told apart and `--map` is applied as to any export. The attributes
            # are only those that it names: a span's own are for its convention to read.
            names = ("timestamp", "attributes", "feedback", *self._mapping.keys() & {"request_id"})
            shared = {name: read[0][name] for name in names if name in read[0]}
            return {"export": export, "row": {"spans": list(map(_span, read, rows))}} | shared
        if export is None or export == "spans" or self._by_map:
            return self.plain(row)
        self._keep_batches_apart(export, row)
        self.unused |= dict.fromkeys(unknown_columns(export, row.keys() - self._mapping.values()))
        mapped = self._read(row, _Plan(self._mapped(tuple(row))))
        if export == "batch_result" and self.ahead.batch_time:
            row = row | {"batch_time": self.ahead.batch_time}
        return mapped | {"export": export, "row": row}

    @property
    def unanswered(self) -> int:
        """How many requests of a batch have had no result among the rows."""
        lines = self._batch_lines
        return sum(side == "batch_request" and ("batch_result", id_) not in lines for side, id_ in lines)

    def plain(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """The row as a request or as feedback, even if it is from an export."""
        for parts in self._spread(tuple(row)):
            head, whole = column_name(parts[0].partition(".")[0]), nested(row, parts)
            row = {name: cell for name, cell in row.items() if name not in parts or self._is_mapped(name)}
            if is_blank(row.get(head)):
                row[head] = whole or None
        record = self._read(row, plan := self._plan(tuple(row), False))
        if plan.is_feedback and not record.keys() & _SIGNALS:
            raise Unreadable("it is feedback, but has no value, stars, category or comment")
        return record

    def _is_mapped(self, column: str) -> bool:
        return column_name(column) in map(column_name, self._mapping.values())

    def _spread_fields(self, columns: tuple[str, ...]) -> list[tuple[str, ...]]:
        """For each field that a data frame has spread over columns, those columns."""
        found = []
        for field in ("prompt", "response", "usage", "error"):
            names = [column_name(self._mapping[field])] if field in self._mapping else NAMES[field]
            if parts := spread_over(columns, names, is_body=field in ("prompt", "response")):
                found.append(parts)
        return found

    def _keep_batches_apart(self, export: Export, row: Mapping[str, Any]) -> None:
        """Once two batches have used an id, nothing tells which of them a later line is from."""
        if export in ("batch_request", "batch_result"):
            custom_id, content = as_text(row[spellings(tuple(row))["custom_id"]]), content_hash(row)[:16]
            if self._batch_lines.setdefault((export, custom_id), content) != content:
                self._reused.add(custom_id)
            if custom_id in self._reused:
                raise Unreadable(REUSED_CUSTOM_ID)

    def _read(self, row: Mapping[str, Any], plan: _Plan) -> dict[str, Any]:
        record: dict[str, Any] = {}
        for field, place in plan.places.items():
            value = value_at(row, place)
            if value is not None or len(place) == 1:
                self.found.add(field)
            family, _, member = field.partition(".")
            if field in _FRACTIONS or family == "feedback":
                value = self._settled(value, place[0], plan)
            if field in _NUMBERS or family == "feedback":
                value = self._figure(field, place[0], value)
            if member:
                record[family] = as_dict(record.get(family)) | {member: value}
            elif field == "feedback" and not (is_blank(value) or isinstance(structured(value), dict)):
                self.unused[place[0]] = None  # a comment, or a number on a scale that we do not know
            elif value is not None and value != "":
                record[field] = value
        return self._completed(row, plan, record)

    def _settled(self, value: Any, column: str, plan: _Plan) -> Any:
        """`1.500` stays as it is where it reads right, since a record's id is made of its spelling."""
        figures = (place[0] for field, place in plan.places.items() if field in _FRACTIONS)
        mark = is_ambiguous(value) and self.ahead.decimal_mark(column, figures)
        return with_point(value, mark) if mark else value

    def _completed(self, row: Mapping[str, Any], plan: _Plan, record: dict[str, Any]) -> dict[str, Any]:
        """With what the columns say that are no field by themselves."""
        if plan.instruction and not is_blank(instruction := row[plan.instruction]):
            more = record.get("prompt")
            record["prompt"] = instruction if is_blank(more) else f"{as_text(instruction)}\n\n{as_text(more)}"
        if plan.counts:
            self._gather_counts(row, plan, record)
        if plan.status and not is_blank(status := row[plan.status]):
            self._note_failure(plan.status, as_text(status).strip().lower(), record)
        if plan.feedback_type and "value" in record:
            record.setdefault("type", plan.feedback_type)
        return record

    def _note_failure(self, column: str, status: str, record: dict[str, Any]) -> None:
        """An error that the row or its response names says more than the status does."""
        if failed := _FAILED.fullmatch(status):
            if not folded(record).get("error"):
                record["error"] = failed[1] or status.replace(" ", "_")
        elif not _SUCCEEDED.fullmatch(status):
            self.unused[column] = None

    def _figure(self, field: str, column: str, value: Any) -> Any:
        """A failed formula costs its value and not the row. So does a cost that is no amount of dollars."""
        if is_error_cell(value):
            self.unused[f"error cells in {column}"] = None
            return None
        if field != "cost_usd" or is_blank(value):
            return value
        with suppress(ValueError):
            if 0 <= (dollars := number(value.strip("$") if isinstance(value, str) else value)) <= 1e12:
                return dollars
        self.unused[column] = None
        return None

    def _gather_counts(self, row: Mapping[str, Any], plan: _Plan, record: dict[str, Any]) -> None:
        """Only the names of all the counts together say whether the input's includes the cached tokens."""
        usage = {}
        for column in plan.counts:
            with suppress(ValueError):
                usage[column_name(column)] = number(self._figure("usage", column, row[column]), whole=True)
        if not any(count > 0 for name, count in usage.items() if name != "total_tokens"):
            return
        for field in filter(record.__contains__, COUNTS):
            name = column_name(plan.places[field][-1])
            with suppress(ValueError):
                usage[name if name in NAMES[field][:2] else field] = number(record[field], whole=True)
                del record[field]
        record["usage"] = as_dict(record.get("usage")) | usage

    def _mapped(self, columns: tuple[str, ...]) -> dict[str, Place]:
        return {field: place for field, name in self._mapping.items() if (place := place_of(name, columns))}

    def _planned(self, columns: tuple[str, ...], of_a_span: bool) -> _Plan:
        mapped = self._mapped(columns)
        taken = {place[0] for place in mapped.values() if len(place) == 1}
        free = {name: column for name, column in spellings(columns).items() if column not in taken}
        places: dict[str, Place] = {
            field: (usual,)
            for field, names in NAMES.items()
            if field not in self._mapping
            and (usual := next((free[name] for name in names if name in free), None))
        }
        # A span's `attributes` are the convention's, and not labels to keep.
        families = ("feedback.",) if of_a_span else ("feedback.", "attributes.")
        if of_a_span:
            places.pop("attributes", None)
        places |= {
            name: (column,) for name, column in spellings(columns).items() if name.startswith(families)
        }
        places |= mapped
        if of_a_span:
            plan = self._of_a_request(places, free)._replace(status=None)
        elif self._only_describes_its_target(places, free):
            said = {"comment": places["prompt"]} if "prompt" in places else {}
            rest = {field: place for field, place in places.items() if field not in _CONTENT}
            plan = self._of_feedback(said | rest, free)
        elif _CONTENT & places.keys():
            plan = self._of_a_request(places, free)
        else:
            plan = self._of_feedback(places, free)
        self.read_as |= dict.fromkeys(plan.places.items())
        used = plan.columns | (span_columns.span_columns(columns) if of_a_span else set())
        used.add("_index_level_0_")  # a data frame's row numbers
        self.unused |= dict.fromkeys(column for column in columns[:100] if column not in used)
        return plan

    def _only_describes_its_target(self, places: Mapping[str, Place], free: Mapping[str, str]) -> bool:
        """Feedback may name the model that it is about, and call its comment `text`."""
        of_a_call = {field for field in places if field.partition(".")[0] in _OF_A_CALL}
        allowed = {"model", "prompt"} if places.get("prompt") == (free.get("text"),) else {"model"}
        has_target = "request_id" in self._mapping or free.keys() & {"request_id", *_OTHER_TARGETS, *_RATED}
        has_verdict = places.keys() & {"value", "stars", "comment"} or free.keys() & set(_RATINGS)
        return bool(of_a_call and has_target and has_verdict) and of_a_call <= allowed - self._mapping.keys()

    def _of_a_request(self, places: dict[str, Place], free: Mapping[str, str]) -> _Plan:
        is_alpaca = "prompt" not in self._mapping and places.get("prompt") == (free.get("input"),)
        counts = [
            column for name, column in free.items() if name not in NAMES and _OTHER_COUNT.fullmatch(name)
        ]
        return _Plan(
            {field: place for field, place in places.items() if field not in _OF_FEEDBACK},
            instruction=free.get("instruction") if is_alpaca and "messages" not in places else None,
            counts=(*counts, *filter(None, [free.get("total_tokens")])) if counts else (),
            status=None if self._mapping.get("error") == "" else _first_of(free, _STATUSES),
        )

    def _of_feedback(self, places: dict[str, Place], free: Mapping[str, str]) -> _Plan:
        places = dict(places)
        is_named = "request_id" in self._mapping or "request_id" in free
        if not is_named and places.keys() & _OTHER_TARGETS:
            places.pop("request_id", None)  # then `id` is the feedback's own
        elif not is_named and (rated := _first_of(free, _RATED)):
            places["request_id"] = (rated,)
        if "value" in places:
            if "type" not in places and (name := free.get("name") or free.get("metric")):
                places["type"] = (name,)
            kind = "score" if places["value"] == (free.get("score"),) else None
            return _Plan(places, feedback_type=kind, is_feedback=True)
        # The `--map` that a file of requests needs must not spoil a file of feedback beside it.
        if len(carried := [field for field in places if field.startswith("feedback.")]) == 1:
            places["value"] = places.pop(carried[0])
            self.found.add(carried[0])
            return _Plan(places, feedback_type=carried[0].partition(".")[2], is_feedback=True)
        if "value" not in self._mapping and (rating := next(filter(free.__contains__, _RATINGS), None)):
            return _Plan(places | {"value": (free[rating],)}, feedback_type=rating, is_feedback=True)
        plan = _Plan(places, is_feedback=bool(places.keys() & _SIGNALS))
        # A data set has categories too, beside a column of text that needs `--map`.
        is_data_set = places.keys() & _SIGNALS == {"category"} and set(free.values()) - plan.columns
        return self._of_a_request(places, free) if is_data_set and "category" not in self._mapping else plan


def _first_of(columns: Mapping[str, str], names: Iterable[str]) -> str | None:
    return next((columns[name] for name in names if name in columns), None)


def _span(read: Mapping[str, Any], row: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in read.items() if name != "span"}
    return fields | span_columns.span_fields(row) | as_dict(read.get("span"))
