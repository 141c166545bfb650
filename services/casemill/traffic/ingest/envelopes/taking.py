"""Takes the rows of exports into a batch. A row is taken or refused as a whole."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from casemill.lib.bodies.columns import REUSED_CUSTOM_ID
from casemill.lib.bodies.shapes import Unreadable, as_dict, as_text
from casemill.lib.key import Key
from casemill.platform.stage import Context
from casemill.platform.tables.data_quality import DataFault
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.envelopes import (
    batches,
    cells,
    jaeger,
    langfuse,
    langsmith,
    litellm,
    scores,
    table,
)
from casemill.traffic.ingest.envelopes.cells import Row
from casemill.traffic.ingest.envelopes.halves import taken_by_another
from casemill.traffic.ingest.envelopes.spans import with_hex_ids
from casemill.traffic.ingest.intake import Numbered, take_feedback
from casemill.traffic.ingest.native import Defaults
from casemill.traffic.ingest.otlp.export import kept_attributes, take_export
from casemill.traffic.ingest.otlp.record import Record
from casemill_contracts.api.ingest import RefusedRecord

log = logging.getLogger(__name__)

_Reader = Callable[[Row], Iterator[Record | Row]]
_READERS: Mapping[str, _Reader] = {
    "batch_request": batches.request,
    "batch_result": batches.result,
    "jaeger": jaeger.trace,
    "langfuse_download": langfuse.download,
    "langfuse_observation": langfuse.observation,
    "langfuse_score": langfuse.score,
    "langfuse_trace": langfuse.trace,
    "langsmith_feedback": scores.langsmith,
    "langsmith_run": langsmith.run,
    "litellm": litellm.log,
    "phoenix_annotation": scores.phoenix,
}
_MAPPED = {
    "request_id": "casemill.request_id",
    "session_id": "session.id",
    "user_id": "user.id",
    "tenant": "casemill.tenant",
    "prompt_version": "gen_ai.prompt.version",
}


def take_exports(batch: Batch, context: Context, records: Iterable[Numbered], defaults: Defaults) -> None:
    read, halves = {}, {}
    for position, fields in records:
        try:
            read[position] = fields, (found := read_export_row(fields, batch.key, defaults))
        except Unreadable as error:
            batch.reject(
                position, str(error), error.code or "invalid_request", f"{position} {as_text(fields)}"
            )
            continue
        if as_text(fields["export"]).startswith("batch_"):
            halves[position] = found[0]
    for position, key in taken_by_another(batch, context, halves, defaults.app).items() if halves else ():
        del read[position]
        batch.conflicts.append(RefusedRecord(position=position, reason=REUSED_CUSTOM_ID))
        batch.outcome.rows.append(DataFault(kind="conflict", subject=key, reason="id_reused", at=batch.now))
    kept = kept_attributes(context.settings)
    for position, (fields, (spans, _)) in read.items():
        names = (*kept, *as_dict(fields.get("attributes")))
        take_export(batch, spans, names, position=position, app=defaults.app)
    # All at once, since the other scores of a name say what a 1 means.
    scored = [Numbered(position, each) for position, (_, (_, feedback)) in read.items() for each in feedback]
    take_feedback(batch, scored, defaults)


def read_export_row(fields: Row, key: Key, defaults: Defaults) -> tuple[list[Record], list[Row]]:
    """The spans and the feedback in a record of `Columns`. Its other fields are what `--map` named."""
    readers: Mapping[str, _Reader] = {**_READERS, "spans": partial(table.spans, dates=defaults.dates)}
    if (reader := readers.get(as_text(fields["export"]))) is None:
        raise Unreadable("its export is not a known one")
    try:
        found = list(reader(as_dict(fields.get("row"))))
    except Unreadable:
        raise
    except Exception as error:
        log.exception("A row of an export could not be read")
        raise Unreadable(f"it could not be read ({type(error).__name__})") from None
    spans = [
        with_hex_ids(_as_mapped(each, fields), key, defaults.app)
        for each in found
        if isinstance(each, Record)
    ]
    own = {name: value for name, value in fields.items() if name not in ("export", "row")}
    feedback: list[Row] = [{**each, **own} for each in found if not isinstance(each, Record)]
    if spans:
        about = {"request_id": spans[0].trace_id, "app": fields.get("app")}
        carried = cells.present(as_dict(fields.get("feedback")))
        feedback += [about | {"type": name, "value": value} for name, value in carried.items()]
    return spans, feedback


def _as_mapped(record: Record, fields: Row) -> Record:
    ids = {attribute: cells.identifier(fields[name]) for name, attribute in _MAPPED.items() if name in fields}
    if mapped := cells.present(as_dict(fields.get("attributes")) | ids):
        record.attributes = {**record.attributes, **mapped}
    if app := cells.identifier(fields.get("app")):
        record.resource = {**record.resource, "service.name": app}
    return record
