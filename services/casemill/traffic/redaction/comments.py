"""The deep pass over feedback's comments. One on a sample is then kept for as long as the sample."""

from collections.abc import Collection, Sequence
from functools import partial

from casemill.platform.db.store import chunks
from casemill.platform.db.tombstones import not_erased
from casemill.platform.stage import Context
from casemill.traffic.redaction.flagged import any_open, is_held
from casemill.traffic.redaction.hooks import COMMENTED
from casemill.traffic.redaction.tables.feedback import CommentRow, SampleComment
from casemill.traffic.redaction.tables.fragments import removed_from
from casemill.traffic.redaction.tables.samples import SampleFacts
from casemill.traffic.redaction.tables.sessions import withdrawn_among
from casemill.traffic.redaction.withholding import unless_withheld
from casemill_contracts.base import Contract

Comment = tuple[str, str]
"""Its request's trace key, and its feedback id."""


class _Text(Contract):
    text: str


def comments_to_keep(context: Context, samples: Sequence[SampleFacts] | None = None) -> list[SampleComment]:
    """Those on new samples or, without any, all that have come since their request became a sample."""
    store = context.store
    if samples == [] or not store.query("SELECT 1 FROM comments LIMIT 1 SETTINGS final = 0"):
        return []
    found = context.ask(COMMENTED)(store, [each.trace_key for each in samples] if samples else None)
    if samples is None:
        sql = f"""
            SELECT {", ".join(SampleFacts.model_fields)} FROM samples
            WHERE trace_key IN {{keys:Array(String)}} AND {not_erased("sample_id")}
        """
        parts = chunks(trace_key for trace_key, _ in found)
        samples = [sample for keys in parts for sample in store.select(SampleFacts, sql, keys=keys)]
    by_key, kept = {sample.trace_key: sample for sample in samples}, _kept(context, samples)
    due = [(key, id_) for key, id_ in found if key in by_key and (key, id_) not in kept]
    return [
        SampleComment(
            sample_id=by_key[key].sample_id,
            feedback_id=id_,
            request_arrived_at=by_key[key].arrived_at,
            comment=text,
        )
        for (key, id_), text in _deep_pass(context, due).items()
    ]


def readable_comments(
    context: Context, requests: Sequence[SampleFacts], comments: Collection[Comment]
) -> dict[Comment, str]:
    """The text of those that may be shown, whether or not their requests are samples."""
    if not comments:
        return {}
    store = context.store.unfiltered
    withdrawn = withdrawn_among(context, requests)
    erased = store.barrier.keys()
    shown = {r.trace_key for r in requests if r.sample_id not in withdrawn and r.trace_key not in erased}
    wanted = [(key, id_) for key, id_ in comments if key in shown and id_ not in erased]
    kept = _kept(context, requests)
    fresh = _deep_pass(context, [each for each in wanted if each not in kept])
    texts = fresh | {each: kept[each] for each in wanted if each in kept}
    if not any_open(context):
        return texts
    by_key = {request.trace_key: request for request in requests}
    return {each: text for each, text in texts.items() if not is_held(context, by_key[each[0]], [text])}


def _kept(context: Context, requests: Sequence[SampleFacts]) -> dict[Comment, str]:
    keys = {request.sample_id: request.trace_key for request in requests}
    rows = context.store.unfiltered.among(SampleComment, "sample_id", keys)
    return {(keys[row.sample_id], row.feedback_id): row.comment for row in rows}


def _deep_pass(context: Context, comments: Collection[Comment]) -> dict[Comment, str]:
    """What the fast pass removed from a request is looked for in its comments too."""
    store, texts = context.store.unfiltered, {}
    rows = {
        row.feedback_id: row for row in store.among(CommentRow, "feedback_id", (id_ for _, id_ in comments))
    }
    removed = removed_from(store, (key for key, _ in comments))
    for key, id_ in comments:
        if row := rows.get(id_):
            known = (*row.removed, *removed.get(key, ()))
            deep_pass = partial(context.redactor.record, _Text(text=row.comment), True, known)
            if redacted := unless_withheld("A comment", deep_pass):
                texts[key, id_] = redacted.model.text
    return texts
