"""A request's rows, as a pure function of its trace's stored fragments."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from casemill.lib.ids import sample_id
from casemill.lib.prices import Prices
from casemill.platform.db.tombstones import target_key
from casemill.traffic.assembly.fragments import by_id, end, start, without_imported_copies
from casemill.traffic.assembly.gaps import doubts_about, unread_in, unread_spans, why_unreplayable
from casemill.traffic.assembly.signals import text_signals
from casemill.traffic.assembly.spans import Tree
from casemill.traffic.assembly.steps import Fields, shares, steps_of_record, steps_of_tree, sums
from casemill.traffic.assembly.tables import ConversationRow, RequestRow, StepRow
from casemill.traffic.assembly.thread import main_thread
from casemill.traffic.assembly.turns import turns_of
from casemill.traffic.redaction.public import Stored
from casemill_contracts.raw import MAX_FRAGMENTS, Fragment

_BLOCKED = re.compile("content(?:_?filter|_?policy| management policy)")
_LABELS = ("session_id", "user_id", "tenant", "model", "prompt_version")
_MAX_SPAN_ALIASES = 1000
_LISTED_PRICES = Prices()


class Assembled(NamedTuple):
    request: RequestRow
    text: ConversationRow
    steps: list[StepRow]
    retractions: list[RequestRow]

    def with_facts(self, **facts: Any) -> "Assembled":
        retractions = [row.model_copy(update=facts) for row in self.retractions]
        return self._replace(request=self.request.model_copy(update=facts), retractions=retractions)


class _Whole(NamedTuple):
    facts: Fragment
    """The request in the shape of one fragment."""
    steps: Sequence[Fields]
    thread: Sequence[Fragment]
    """The calls that its conversation is made of."""
    read: Sequence[Fragment]
    """All of its calls, and the spans that may be calls."""
    doubts: Sequence[str] = ()


def assemble(trace_key: str, stored: Sequence[Stored], prices: Prices = _LISTED_PRICES) -> Assembled | None:
    """None for a trace without a model call, and for one whose text has expired: it stands as it is.

    The fragments are distinct, and in order of arrival. Of native records with one id, the first stands.
    """
    first, version = stored[0], len(stored)
    used = stored[: 1 if first.fragment and first.fragment.kind == "request" else MAX_FRAGMENTS]
    used = without_imported_copies(used)
    fragments = by_id(used)
    if len(fragments) < len(used) or (whole := _whole(fragments, prices)) is None:
        return None
    facts, conversation = whole.facts, whole.facts.conversation
    request_id = facts.request_id or facts.trace_id
    response_ids = [call.response_id for call in whole.read]
    span_ids = sorted({each.span_id for each in fragments})[:_MAX_SPAN_ALIASES]
    unread = (*unread_in(whole.read), *whole.doubts)
    request = RequestRow(
        trace_key=trace_key,
        version=version,
        app=facts.app,
        request_id=request_id,
        sample_id=sample_id(facts.app, request_id),
        trace_id=facts.trace_id,
        aliases=tuple(dict.fromkeys(filter(None, (request_id, facts.trace_id, *response_ids, *span_ids)))),
        origin=first.origin,
        dialect=facts.dialect,
        started_at=facts.started_at or first.arrived_at,
        arrived_at=first.arrived_at,
        attributes=facts.attributes,
        rootless_since=used[-1].arrived_at if first.origin == "live" and is_rootless(fragments) else None,
        safety_blocked=_safety_blocked(facts),
        findings=_findings(used),
        unreplayable="truncated"
        if version > MAX_FRAGMENTS
        else why_unreplayable(conversation, whole.thread, unread),
        unread=unread,
        **{name: getattr(facts, name) or "" for name in (*_LABELS, "finish_reason")},
        **{name: getattr(facts, name) for name in ("latency_ms", "first_token_ms", "error")},
        **text_signals(conversation),
        **sums(whole.steps),
        **shares(whole.steps, facts.model or ""),
    )
    text = ConversationRow(
        trace_key=trace_key, version=version, arrived_at=first.arrived_at, conversation=conversation
    )
    common = {
        name: getattr(request, name) for name in ("trace_key", "version", "app", "tenant", "arrived_at")
    }
    steps = [StepRow(**common, **step, position=number) for number, step in enumerate(whole.steps)]
    return Assembled(request, text, steps, _retractions(request, stored))


def under_trace_id(assembled: Assembled) -> Assembled:
    """For a trace whose own id is already another request's."""
    request = assembled.request
    return assembled.with_facts(
        request_id=request.trace_id,
        sample_id=sample_id(request.app, request.trace_id),
        aliases=tuple(alias for alias in request.aliases if alias != request.request_id),
    )


def after_erasure(assembled: Assembled, erased: Set[str]) -> Assembled:
    """For a request that has the id of an erased one, under which no sample or feedback can be stored."""
    row = assembled.request
    if row.sample_id in erased:
        assembled = assembled.with_facts(sample_id=sample_id(row.app, row.trace_key))
    if any(target_key(app, row.request_id) in erased for app in (row.app, "")):
        assembled = assembled.with_facts(aliases=(*row.aliases, row.trace_key))
    return assembled


def is_rootless(fragments: Sequence[Fragment]) -> bool:
    """A log record has no parent either, but unlike a span it has no length."""
    in_spans = [each for each in fragments if each.span_id]
    return bool(in_spans) and all(each.parent_span_id or each.latency_ms is None for each in in_spans)


def _whole(fragments: Sequence[Fragment], prices: Prices) -> _Whole | None:
    only = fragments[0]
    if len(fragments) > 1:  # the commonest trace needs no tree
        tree = Tree(fragments)
        if tree.calls:
            return _of_tree(tree, prices)
        only = next(iter(tree.of_kind("trace")), only)
    if only.kind not in ("request", "model_call", "trace"):
        return None
    return _Whole(only, steps_of_record(only, prices), [only], [only])


def _of_tree(tree: Tree, prices: Prices) -> _Whole:
    turns = turns_of(tree)
    thread, conversation = main_thread(tree, turns)
    first, last = thread[0], thread[-1]
    around = list(tree.ancestors(last))
    nearest_first = [last, *around, *tree.spans]
    # A failed call that was tried again is no failure of the request, and neither is a failed tool.
    failed = next((span for span in around[-1:] if span.error and span.kind != "model_call"), last)
    failed = last if last.error else failed
    began, latency_ms = _extent(tree.spans)
    changes: dict[str, Any] = {
        "started_at": began,
        "latency_ms": last.latency_ms if latency_ms is None else latency_ms,
        "first_token_ms": first.first_token_ms if last.first_token_ms is None else last.first_token_ms,
        "error": failed.error,
        "conversation": conversation.model_copy(update={"error_message": failed.conversation.error_message}),
        "attributes": {name: v for span in reversed(nearest_first) for name, v in span.attributes.items()},
        "request_id": _first(tree.spans, "request_id"),
        **{name: _first(nearest_first, name) for name in _LABELS},
    }
    steps = steps_of_tree(tree, turns, prices)
    return _Whole(
        last.model_copy(update=changes), steps, thread, [*tree.calls, *unread_spans(tree)], doubts_about(tree)
    )


def _extent(spans: Sequence[Fragment]) -> tuple[datetime | None, float | None]:
    """The start and length of the whole trace. A log record has a time, but no length."""
    dated = [span for span in spans if span.started_at]
    timed = [span for span in dated if span.latency_ms is not None]
    if not timed:
        return min(map(start, dated), default=None), None
    began = min(map(start, timed))
    return began, (max(map(end, timed)) - began) / timedelta(milliseconds=1)


def _first(spans: Sequence[Fragment], name: str) -> Any:
    return next((value for span in spans if (value := getattr(span, name)) is not None), None)


def _findings(stored: Sequence[Stored]) -> dict[str, int]:
    """Every call repeats the history, so a sum over the fragments would count a value many times."""
    if len(stored) == 1:
        return stored[0].findings
    most: Counter[str] = Counter()
    for each in stored:
        most |= Counter(each.findings)
    return dict(sorted(most.items()))


def _safety_blocked(facts: Fragment) -> bool:
    said = f"{facts.finish_reason} {facts.error} {facts.conversation.error_message}".lower()
    return _BLOCKED.search(said) is not None


def _hour(moment: datetime) -> int:
    return int(moment.timestamp()) // 3600


def _retractions(request: RequestRow, stored: Sequence[Stored]) -> list[RequestRow]:
    """Fewer fragments could have placed the request in another hour, where its row is not replaced."""
    if len(stored) == 1:
        return []
    starts = [
        each.fragment.started_at for each in stored if each.fragment and each.fragment.kind != "message"
    ]
    arrivals = [each.arrived_at for each in stored] if None in starts else []
    others = {_hour(moment): moment for moment in sorted([*filter(None, starts), *arrivals])}
    others.pop(_hour(request.started_at), None)
    return [request.model_copy(update={"started_at": moment, "retracted": 1}) for moment in others.values()]
