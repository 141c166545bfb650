"""A dry run: rows take the path of an import as far as assembly, and nothing is stored."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Annotated

from fastapi import APIRouter, Query

from casemill.lib.errors import TooLarge
from casemill.lib.prices import Prices
from casemill.platform.stage import Context
from casemill.platform.web.auth import Sender, tenant_aware
from casemill.traffic.assembly.request import Assembled, assemble
from casemill.traffic.assembly.sentences import named_attributes, without_sentences
from casemill.traffic.assembly.stage import without_a_call
from casemill.traffic.ingest.public import Body, read_rows, receipt_of
from casemill.traffic.redaction.public import Unstored, redacted_in_memory
from casemill_contracts.api.dry_run import DryRun, DryRunOptions, PreviewedFeedback, PreviewedRequest
from casemill_contracts.api.ingest import ImportOptions
from casemill_contracts.chat import Message
from casemill_contracts.raw import RawFeedback, RawFragment

router = APIRouter(prefix="/v1", tags=["traffic"])

_MOST_BYTES = 32 * 2**20
_MOST_FILES = 100


@router.post("/imports/dry-run")
@tenant_aware
def dry_run(caller: Sender, body: Body, options: Annotated[DryRunOptions, Query()]) -> DryRun:
    """Show how rows would be read, and store nothing. Each line of the body is a list of one file's rows.

    The only text in the reply is the caller's own, after the deep pass.
    """
    context, whole = caller.context, body.decompressed()
    if len(whole) > _MOST_BYTES or whole.strip().count(b"\n") >= _MOST_FILES:
        raise TooLarge(f"A dry run takes {_MOST_BYTES >> 20} MiB from {_MOST_FILES} files. Send fewer rows.")
    receipts, events = [], list[RawFragment | RawFeedback]()
    for rows, dates in zip(whole.strip().split(b"\n"), chain(options.dates, repeat(None)), strict=False):
        batch, sent = read_rows(context, rows, ImportOptions(app=options.app, dates=dates or None))
        receipts.append(receipt_of(batch))
        # Feedback that is stored already is shown too.
        events += [event for event in batch.outcome.events if isinstance(event, RawFragment)]
        events += [event for event in sent if isinstance(event, RawFeedback)]
    redacted, prices = redacted_in_memory(context, events), Prices(context.settings.prices)
    requests, unread = list[Assembled](), Counter[str]()
    for key, stored in redacted.traces.items():
        if assembled := assemble(key, stored, prices):
            requests.append(assembled)
            unread.update(assembled.request.unread)
        else:
            unread.update(fault.reason for fault in without_a_call(key, stored))
    return DryRun(
        receipts=receipts,
        request_count=len(requests),
        feedback_count=len(redacted.feedback),
        unreplayable=Counter(filter(None, (each.request.unreplayable for each in requests))),
        unread=unread,
        requests=[_shown(context, each, redacted) for each in requests[: options.show]],
        feedback=list(islice(_feedback(context, redacted), options.show)),
    )


def _shown(context: Context, assembled: Assembled, redacted: Unstored) -> PreviewedRequest:
    request, text, *_ = without_sentences(assembled, named_attributes(context.settings), context.key)
    deep = context.redactor.record(text.conversation, deep=True, removed=redacted.removed[request.trace_key])
    return PreviewedRequest(
        **request.model_dump(include=set(PreviewedRequest.model_fields)),
        dated=request.started_at != request.arrived_at,
        messages=deep.model.messages,
    )


def _feedback(context: Context, redacted: Unstored) -> Iterator[PreviewedFeedback]:
    for row in redacted.feedback:
        given_at = None if row.given_at == row.arrived_at else row.given_at
        shown = PreviewedFeedback(
            **row.model_dump(include={"target", "type", "value", "category"}), given_at=given_at
        )
        if said := redacted.comments.get(row.feedback_id):
            text = Message(role="user", content=said.comment)
            deep = context.redactor.record(text, deep=True, removed=said.removed).model
            shown = shown.model_copy(update={"comment": deep.content})
        yield shown
