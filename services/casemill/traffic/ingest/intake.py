"""Takes native records into a batch, and tells new ones from repeats and conflicts."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from casemill.lib.bodies.logged import folded
from casemill.lib.bodies.shapes import Unreadable, as_text
from casemill.platform.stage import Context
from casemill.platform.tables.data_quality import DataFault
from casemill.traffic.ingest.batch import Batch
from casemill.traffic.ingest.erased import traces_of
from casemill.traffic.ingest.feedback import (
    carried_feedback,
    ignored_fields,
    notice_values,
    read_feedback,
    split_verdicts,
)
from casemill.traffic.ingest.hooks import FIRST_FRAGMENTS
from casemill.traffic.ingest.keys import derived_id, fragment_id, trace_key
from casemill.traffic.ingest.native import Defaults, read_request
from casemill_contracts.api.ingest import RefusedRecord
from casemill_contracts.feedback import Feedback
from casemill_contracts.raw import Fragment

_CONFLICT = "its id is taken by a request with other content; give it another id or application"


class Numbered(NamedTuple):
    position: int
    """Among the records of its file or body."""
    fields: Mapping[str, Any]


class _Read(NamedTuple):
    position: int
    trace: str
    trace_key: str
    fragment: Fragment
    feedback: list[Feedback]


def take_requests(batch: Batch, context: Context, records: Iterable[Numbered], defaults: Defaults) -> None:
    parsed, read = [], []
    for record in _noticed(batch, records):
        try:
            fields = folded(dict(record.fields))
            fragment = read_request(fields, defaults, partial(derived_id, batch.key, record.position, fields))
            feedback = carried_feedback(fields, fragment, batch.scales)
            fragment = batch.owned(fragment)
        except Unreadable as error:
            batch.reject(record.position, str(error), error.code or "invalid_request", as_text(record))
        else:
            parsed.append((record.position, fragment, feedback))
    traces = traces_of(batch, context, [fragment for _, fragment, _ in parsed])
    for trace, (position, fragment, feedback) in zip(traces, parsed, strict=True):
        if trace:
            read.append(_Read(position, trace, trace_key(batch.key, trace), fragment, feedback))
        else:
            batch.report_erased(position, fragment.model_dump_json())
            batch.erased_ids.add((fragment.app, fragment.request_id or ""))
    known = context.ask(FIRST_FRAGMENTS)(context.store.unfiltered, (each.trace_key for each in read))
    for each in read:
        own_id = fragment_id(batch.key, each.fragment)
        repeated = each.trace_key in known
        if known.setdefault(each.trace_key, own_id) != own_id:
            batch.conflicts.append(RefusedRecord(position=each.position, reason=_CONFLICT))
            fault = DataFault(kind="conflict", subject=each.trace_key, reason="id_reused", at=batch.now)
            batch.outcome.rows.append(fault)
            continue
        if repeated:
            batch.repeated += 1
            batch.resent.add(each.fragment.request_id or "")
        # A repeat goes on too: its first delivery may have been cut off before it was assembled.
        batch.add_fragment(each.trace, each.fragment)
        for item in each.feedback:
            batch.add_feedback(item, carried=True)
        batch.accept(each.position)


def take_feedback(batch: Batch, records: Iterable[Numbered], defaults: Defaults) -> None:
    for record in _noticed(batch, records):
        try:
            read = [read_feedback(each, defaults, batch.scales) for each in split_verdicts(record.fields)]
            for feedback in read:
                batch.add_feedback(feedback)
            batch.accept(record.position)
        except Unreadable as error:
            batch.reject(record.position, str(error), "invalid_feedback", as_text(record))
        batch.ignored_fields |= ignored_fields(record.fields)


def _noticed(batch: Batch, records: Iterable[Numbered]) -> list[Numbered]:
    whole = list(records)
    for record in whole:
        notice_values(record.fields, batch.scales)
    return whole
