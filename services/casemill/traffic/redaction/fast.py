"""The fast pass: the only consumer of raw text."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from casemill.platform.stage import Context, Outcome, Stage
from casemill.platform.tables.data_quality import DataFault
from casemill.privacy.record_pass import Done
from casemill.privacy.redactor import Redactor
from casemill.privacy.walk import free_texts, text_fields
from casemill.traffic.ingest.public import fragment_id, not_undone, text_key, trace_key
from casemill.traffic.redaction.feedback import feedback_rows
from casemill.traffic.redaction.flagged import any_open, flags_on
from casemill.traffic.redaction.pieces import Splitter
from casemill.traffic.redaction.reading import RecentTraces
from casemill.traffic.redaction.tables.fragments import FragmentRow
from casemill.traffic.redaction.withholding import unless_withheld
from casemill_contracts.base import Stamp
from casemill_contracts.events.traffic import FragmentStored
from casemill_contracts.raw import Fragment, RawFeedback, RawFragment
from casemill_contracts.topics import RAW

_AT_ONCE = 200


class _Batch(NamedTuple):
    outcome: Outcome
    stamp: Stamp
    done: Done
    pieces: set[str]


class FastPass(Stage):
    name = "redaction"
    consumes = (RAW,)
    linger_seconds = 0.5
    span_per_item = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._splitter = Splitter(context.key)

    def handle(self, events: Sequence[RawFragment | RawFeedback]) -> Outcome:
        batch = _Batch(Outcome(), self.context.stamp(self.name, self.version), Done(), set())
        events = not_undone(self.context, events)
        for start in range(0, len(events), _AT_ONCE):
            some, redactor = events[start : start + _AT_ONCE], self.context.redactor
            with suppress(Exception):  # it is met again below, where it costs only its own fragment
                redactor.read_ahead(_most_of_the_text(some))
            for event in some:
                if isinstance(event, RawFragment):
                    self._fragment(event, redactor, batch)
                else:
                    batch.outcome.rows += feedback_rows(self.context, event)
        return batch.outcome

    def written(self, outcome: Outcome) -> None:
        self._splitter.note_stored(rows := [row for row in outcome.rows if isinstance(row, FragmentRow)])
        if not self.context.settings.kafka.brokers:  # there, another process assembles
            self.context.shared(RecentTraces).remember(rows)

    def _fragment(self, event: RawFragment, redactor: Redactor, batch: _Batch) -> None:
        key, (outcome, stamp, done, pieces) = self.context.key, batch
        key_of_trace = trace_key(key, event.trace)
        fast_pass = partial(
            redactor.record, event.fragment, done=done if event.fragment.parent_span_id else None
        )
        if (redacted := unless_withheld("The text of a span", fast_pass)) is None:
            redacted = redactor.record(_without_text(event.fragment))
            fault = DataFault(
                kind="withheld",
                subject=key_of_trace,
                reason="fast_pass",
                app=redacted.model.app,
                at=event.arrived_at,
            )
            outcome.rows.append(fault)
        fragment = redacted.model
        row = FragmentRow(
            trace_key=key_of_trace,
            fragment_id=fragment_id(key, event.fragment),
            origin=event.origin,
            arrived_at=event.arrived_at,
            fragment=fragment,
            findings=redacted.findings,
            removed=redacted.removed,
            text_key=text_key(key, event.fragment) if fragment.kind == "request" else "",
        )
        if not self.context.store.barrier.admits(row):
            return  # erased on its way here, and the event would carry its id
        rows = self._splitter.rows(row, pieces)
        if any_open(self.context):
            texts = (text for each in rows for text in free_texts(each.piece or each.fragment or fragment))
            for leak in flags_on(self.context, texts):
                outcome.rows.append(leak.hold(key_of_trace, "", fragment.tenant or ""))
        outcome.rows += rows
        ids = {"fragment_id": row.fragment_id, "request_id": fragment.request_id or fragment.trace_id}
        outcome.events.append(FragmentStored(trace_key=key_of_trace, stamp=stamp, owners=_owners(row), **ids))
        if fragment.trace_id and fragment.span_id:
            outcome.source_spans.append((fragment.trace_id, fragment.span_id))


def _most_of_the_text(events: Sequence[RawFragment | RawFeedback]) -> set[str]:
    fragments = (event.fragment for event in events if isinstance(event, RawFragment))
    messages = {id(each): each for fragment in fragments for each in fragment.conversation.messages}.values()
    arguments = (call.function.arguments for message in messages for call in message.tool_calls)
    return {*arguments, *(message.content for message in messages if message.content)}


def _owners(row: FragmentRow) -> int | None:
    span = row.fragment
    if not (span and span.parent_span_id and row.origin == "live") or span.error:
        return None
    return zlib.crc32(f"{span.request_id} {span.user_id} {span.session_id} {span.tenant}".encode())


def _without_text(fragment: Fragment) -> Fragment:
    """Its ids and numbers, with which the request still counts for drift."""
    defaults: dict[str, Any] = {
        name: Fragment.model_fields[name].get_default(call_default_factory=True)
        for name in text_fields(Fragment)
    }
    return fragment.model_copy(update=defaults | {"missing": "withheld"})
